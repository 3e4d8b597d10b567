// The provider's tagged messages, addresses and life cycle.

#include <sys/wait.h>

#include <numeric>
#include <thread>

#include "tests/unit/provider_rig.hpp"

namespace sluice::provider_test {
namespace {

using testing::HasSubstr;

TEST(ProviderInfo, OffersWhatOpenMpiNeeds) {
  const Info hints = make_hints();
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  const Info info = query(hints);
  ASSERT_TRUE(info);
  EXPECT_STREQ(info->fabric_attr->prov_name, "sluice");
  EXPECT_EQ(info->domain_attr->threading, FI_THREAD_DOMAIN);
  EXPECT_EQ(info->ep_attr->mem_tag_format >> 63, 1);
  EXPECT_GT(info->ep_attr->max_msg_size, uint64_t{1} << 40);
  EXPECT_EQ(*static_cast<const Name*>(info->src_addr), Name{}) << "no secret before an endpoint opens";
}

TEST(ProviderInfo, TakesItsOwnAnswerAsHints) {
  const Info hints = full_hints();
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  const Info info = query(query(hints));
  ASSERT_TRUE(info);
  EXPECT_EQ(info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
}

TEST(ProviderInfo, DeclinesWhatItCannotDo) {
  const std::array<void (*)(fi_info&), 7> demands{
      [](fi_info& hints) { hints.caps |= FI_HMEM; },
      [](fi_info& hints) { hints.ep_attr->type = FI_EP_MSG; },
      [](fi_info& hints) { hints.caps |= FI_RMA_EVENT; },
      [](fi_info& hints) { hints.tx_attr->msg_order = FI_ORDER_SAW; },
      [](fi_info& hints) { hints.addr_format = FI_ADDR_STR; },
      [](fi_info& hints) { hints.tx_attr->inject_size = 1 << 20; },
      [](fi_info& hints) { hints.domain_attr->cq_data_size = 9; }};
  for (const auto demand : demands) {
    const Info hints = make_hints();
    demand(*hints);
    EXPECT_FALSE(query(hints));
  }
}

TEST(ProviderInfo, OffersOneSidedOperationsOnlyWithItsOwnKeys) {
  const Info hints = full_hints();
  EXPECT_EQ(query(hints)->domain_attr->mr_mode, hints->domain_attr->mr_mode);
  hints->domain_attr->mr_mode &= ~FI_MR_PROV_KEY;
  EXPECT_FALSE(query(hints));
  hints->caps = 0;
  const Info info = query(hints);
  EXPECT_EQ(info->caps & (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC), FI_MSG | FI_TAGGED);
  EXPECT_EQ(info->domain_attr->mr_mode, 0);
}

// It asks with no hints, and then for all that it was told.
TEST(ProviderInfo, OffersWhatMpichNeeds) {
  const Info hints = make_hints();
  const Info all = query({nullptr, fi_freeinfo});
  hints->caps = all->caps;
  hints->domain_attr->mr_mode = all->domain_attr->mr_mode;
  hints->tx_attr->op_flags |= FI_DELIVERY_COMPLETE;
  hints->tx_attr->msg_order =
      FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
  constexpr uint64_t kNeeded = FI_MSG | FI_MULTI_RECV | FI_TAGGED | FI_DIRECTED_RECV | FI_RMA | FI_ATOMIC;
  ASSERT_TRUE(query(hints));
  EXPECT_EQ(query(hints)->caps & kNeeded, kNeeded);
}

class Provider : public testing::Test {
 protected:
  Rank a;
  Rank b;
  fi_addr_t to_b = a.insert(b.name);
  fi_context context{};
  std::array<char, 8> text{};
};

TEST_F(Provider, AMessageFromAPeerInsertedLaterMatchesADirectedReceive) {
  must(fi_tinjectdata(a.ep, "early", 6, 77, to_b, 5));
  b.peek_until_found(5, &context, 0);
  must(fi_trecv(b.ep, text.data(), text.size(), nullptr, b.insert(a.name), 0, 7, &context));
  const auto entry = b.next();
  EXPECT_EQ(std::tuple(entry.err, entry.op_context, entry.len, entry.tag, entry.data),
            std::tuple(0, &context, 6U, 5U, 77U));
  EXPECT_EQ(entry.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
  EXPECT_STREQ(text.data(), "early");
  EXPECT_EQ(a.next(20ms).err, FI_ETIMEDOUT) << "an inject has no completion";
}

TEST_F(Provider, ALargeMessageArrivesWhole) {
  std::vector<int> sent(1 << 18);
  std::vector<int> received(sent.size());
  std::iota(sent.begin(), sent.end(), 1);
  const size_t size = sent.size() * sizeof(int);
  must(fi_tsend(a.ep, sent.data(), size, nullptr, to_b, 1, &sent));
  must(fi_trecv(b.ep, received.data(), size, nullptr, FI_ADDR_UNSPEC, 1, 0, &received));
  EXPECT_EQ(b.next().len, size);
  EXPECT_EQ(a.next().op_context, &sent);
  EXPECT_TRUE(sent == received);
}

TEST_F(Provider, TheQueueGrowsAndKeepsItsOrder) {
  std::vector<char> contexts(3000);
  size_t read = 0;
  for (size_t i = 0; i < contexts.size(); ++i) {
    must(fi_trecv(a.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 1, 0, &contexts[i]));
    must(fi_cancel(&a.ep->fid, &contexts[i]));
    // Reading a few makes it grow while its contents wrap round.
    if (i % 7 == 0) {
      ASSERT_EQ(a.next().op_context, &contexts[read++]);
    }
  }
  while (read < contexts.size()) {
    const auto entry = a.next();
    ASSERT_EQ(std::tuple(entry.err, entry.op_context), std::tuple(FI_ECANCELED, &contexts[read++]));
  }
}

TEST_F(Provider, ASendWithoutTheCompletionFlagIsSilent) {
  const fi_msg_tagged message{.addr = to_b, .tag = 2};
  must(fi_tsendmsg(a.ep, &message, 0));
  EXPECT_EQ(b.peek_until_found(2, &context, 0).len, 0);
  EXPECT_EQ(a.next(20ms).err, FI_ETIMEDOUT);
}

TEST_F(Provider, ASendWithTheInjectFlagFreesItsBufferAndCompletes) {
  text = {"first"};
  const iovec buffer{text.data(), text.size()};
  const fi_msg_tagged message{.msg_iov = &buffer, .iov_count = 1, .addr = to_b, .context = &context};
  must(fi_tsendmsg(a.ep, &message, FI_COMPLETION | FI_INJECT));
  text = {"second"};
  EXPECT_EQ(a.next().op_context, &context);
  must(fi_trecv(b.ep, text.data(), text.size(), nullptr, FI_ADDR_UNSPEC, 0, 0, &context));
  EXPECT_EQ(b.next().err, 0);
  EXPECT_STREQ(text.data(), "first");
}

TEST_F(Provider, MatchCompleteWaitsForTheReceive) {
  const fi_msg_tagged message{.addr = to_b, .tag = 2, .context = &context};
  must(fi_tsendmsg(a.ep, &message, FI_COMPLETION | FI_MATCH_COMPLETE));
  EXPECT_EQ(a.next(50ms).err, FI_ETIMEDOUT);
  must(fi_trecv(b.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 2, 0, &text));
  EXPECT_EQ(a.next().op_context, &context);
}

TEST_F(Provider, TruncationIsAnErrorWithBothLengths) {
  must(fi_trecv(b.ep, text.data(), 3, nullptr, FI_ADDR_UNSPEC, 9, 0, &context));
  must(fi_tinjectdata(a.ep, "abcdefgh", 8, 4, to_b, 9));
  const auto entry = b.next();
  EXPECT_EQ(std::tuple(entry.err, entry.len, entry.olen, entry.tag, entry.data),
            std::tuple(FI_ETRUNC, 3U, 5U, 9U, 4U));
  EXPECT_STREQ(text.data(), "abc");
}

TEST_F(Provider, AnErrorWithoutAContextIsNotQueued) {
  must(fi_trecv(b.ep, text.data(), 1, nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr));
  must(fi_trecv(b.ep, text.data(), 8, nullptr, FI_ADDR_UNSPEC, 2, 0, &context));
  must(fi_tinject(a.ep, "long", 4, to_b, 1));
  must(fi_tinject(a.ep, "long", 4, to_b, 2));
  EXPECT_EQ(b.next().op_context, &context);
}

TEST_F(Provider, AClaimedMessageGoesOnlyToItsContext) {
  must(fi_tinject(a.ep, "mine", 5, to_b, 3));
  EXPECT_EQ(b.peek_until_found(3, &context, FI_CLAIM).len, 5);
  const iovec buffer{text.data(), text.size()};
  fi_msg_tagged message{.addr = FI_ADDR_UNSPEC, .tag = 3, .context = &text};
  must(fi_trecvmsg(b.ep, &message, FI_PEEK | FI_COMPLETION));
  EXPECT_EQ(b.next().err, FI_ENOMSG);
  message = {.msg_iov = &buffer, .iov_count = 1, .addr = 12345, .context = &context};
  must(fi_trecvmsg(b.ep, &message, FI_CLAIM | FI_COMPLETION));
  EXPECT_EQ(b.next().len, 5);
  EXPECT_STREQ(text.data(), "mine");
}

TEST_F(Provider, ALostPeerFailsReceivesAndPeeks) {
  const Variable timeout("FI_SLUICE_PEER_TIMEOUT", "0.3");
  const Rank survivor;
  const fi_addr_t gone = survivor.insert(Rank().name);
  must(fi_trecv(survivor.ep, nullptr, 0, nullptr, gone, 1, 0, &context));
  must(fi_tinject(survivor.ep, "", 0, gone, 1));
  EXPECT_EQ(survivor.next().err, FI_EHOSTUNREACH);
  const fi_msg_tagged message{.addr = gone, .context = &context};
  EXPECT_EQ(fi_trecvmsg(survivor.ep, &message, FI_PEEK | FI_COMPLETION), -FI_EHOSTUNREACH);
}

TEST_F(Provider, ThreadsShareAnEndpoint) {
  constexpr size_t kEach = 2000;
  std::vector<size_t> received(2 * kEach);
  const auto work = [&](uint64_t tag) {
    for (size_t i = tag * kEach; i < (tag + 1) * kEach; ++i) {
      must(fi_trecv(b.ep, &received[i], sizeof i, nullptr, FI_ADDR_UNSPEC, tag, 0, &context));
      while (fi_tinject(a.ep, &i, sizeof i, to_b, tag) == -FI_EAGAIN) a.next(1ms);
    }
    for (size_t i = 0; i < kEach; ++i) ASSERT_EQ(b.next().err, 0);
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  for (size_t i = 0; i < received.size(); ++i) ASSERT_EQ(received[i], i);
}

TEST_F(Provider, AnAddressPrintsWithoutItsSecret) {
  std::array<char, 200> line{};
  size_t size = line.size();
  EXPECT_THAT(fi_av_straddr(a.av, b.name.data(), line.data(), &size),
              testing::MatchesRegex("sluice://127\\.0\\.0\\.1:[0-9]+"));
  size = 0;
  EXPECT_EQ(fi_getname(&a.ep->fid, nullptr, &size), -FI_ETOOSMALL);
  EXPECT_EQ(size, b.name.size());
}

TEST_F(Provider, APeerThatDiffersIsRefusedByName) {
  const Variable encrypt("FI_SLUICE_ENCRYPT", "1");
  const Rank secretive;
  testing::internal::CaptureStderr();
  EXPECT_EQ(a.insert(secretive.name), FI_ADDR_NOTAVAIL);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("ncrypt"));
  EXPECT_EQ(a.insert(Name{}), FI_ADDR_NOTAVAIL);
  EXPECT_EQ(a.insert(a.name), to_b + 1);
}

TEST_F(Provider, ABadSettingFailsTheEndpointWithAReason) {
  const Variable timeout("FI_SLUICE_PEER_TIMEOUT", "soon");
  fid_ep* ep = nullptr;
  testing::internal::CaptureStderr();
  EXPECT_LT(fi_endpoint(a.domain, a.info.get(), &ep, nullptr), 0);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::StartsWith("sluice: FI_SLUICE_PEER_TIMEOUT: "));
}

TEST_F(Provider, MisuseGetsAnErrorCode) {
  EXPECT_EQ(fi_close(&a.cq->fid), -FI_EBUSY);
  EXPECT_EQ(fi_close(&a.domain->fid), -FI_EBUSY);
  EXPECT_EQ(fi_scalable_ep(a.domain, a.info.get(), nullptr, nullptr), -FI_ENOSYS);
  const std::vector<char> large(a.info->tx_attr->inject_size + 1);
  EXPECT_EQ(fi_tinject(a.ep, large.data(), large.size(), to_b, 0), -FI_EMSGSIZE);
  must(fi_av_remove(a.av, &to_b, 1, 0));
  EXPECT_EQ(fi_tinject(a.ep, "", 0, to_b, 0), -FI_EINVAL);
}

TEST_F(Provider, ARemovedIndexIsUsedAgain) {
  std::array<char, FI_NAME_MAX> name{};
  size_t size = name.size();
  must(fi_av_remove(a.av, &to_b, 1, 0));
  must(fi_getname(&b.ep->fid, name.data(), &size));
  fi_addr_t again = FI_ADDR_NOTAVAIL;
  ASSERT_EQ(fi_av_insert(a.av, name.data(), 1, &again, 0, nullptr), 1);
  EXPECT_EQ(again, to_b);
}

TEST_F(Provider, AForkedChildThatClosesAndExitsLeavesTheParentAlone) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "unlike malloc, ASan's allocator stays locked in a child if another thread was in it";
#endif
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(fi_close(&a.ep->fid));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  must(fi_tinject(a.ep, "alive", 6, to_b, 1));
  EXPECT_EQ(b.peek_until_found(1, &context, 0).len, 6);
}

void exit_while_sending() {
  // Runs last, so that the progress threads have a handshake to do after the libraries under them have shut
  // down.
  std::atexit([] { std::this_thread::sleep_for(50ms); });
  const Rank a;
  const Rank b;
  const std::vector<char> payload(1 << 22);
  std::vector<char> buffer(payload.size());
  must(fi_trecv(b.ep, buffer.data(), buffer.size(), nullptr, FI_ADDR_UNSPEC, 0, 0, &buffer));
  must(fi_tsend(a.ep, payload.data(), payload.size(), nullptr, a.insert(b.name), 0, &buffer));
  std::exit(0);
}

TEST(ProviderDeathTest, AProcessMayExitWithoutClosing) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_while_sending(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace sluice::provider_test
