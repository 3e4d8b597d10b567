// The built provider, loaded by the real libfabric, on loopback.

#include <gmock/gmock.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <numeric>
#include <thread>

namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;
using Name = std::array<char, FI_NAME_MAX>;

Info make_hints() {
  setenv("FI_PROVIDER_PATH", SLUICE_PROVIDER_FOLDER, 1);
  setenv("FI_PROVIDER", "sluice", 1);
  setenv("FI_SLUICE_DRIVER", "udp:lo", 0);
  Info hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = FI_TAGGED | FI_DIRECTED_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = hints->rx_attr->op_flags = FI_COMPLETION;
  return hints;
}

Info query(const Info& hints) {
  fi_info* found = nullptr;
  fi_getinfo(FI_VERSION(1, 5), nullptr, nullptr, 0, hints.get(), &found);
  return {found, fi_freeinfo};
}

void must(ssize_t result) {
  if (result < 0) throw std::runtime_error(fi_strerror(static_cast<int>(-result)));
}

// Sets a variable for one test.
struct Variable {
  Variable(const char* variable, const char* value) : name(variable) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name); }
  const char* name;
};

// All that one rank opens, set up as Open MPI does it.
struct Rank {
  Rank() {
    fi_av_attr av_attributes{.type = FI_AV_MAP};
    fi_cq_attr cq_attributes{.size = 100, .format = FI_CQ_FORMAT_TAGGED};
    if (!info) throw std::runtime_error("libfabric did not find the provider");
    must(fi_fabric(info->fabric_attr, &fabric, nullptr));
    must(fi_domain(fabric, info.get(), &domain, nullptr));
    must(fi_endpoint(domain, info.get(), &ep, nullptr));
    must(fi_av_open(domain, &av_attributes, &av, nullptr));
    must(fi_cq_open(domain, &cq_attributes, &cq, nullptr));
    must(fi_ep_bind(ep, &av->fid, 0));
    must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION));
    must(fi_enable(ep));
    size_t size = name.size();
    must(fi_getname(&ep->fid, name.data(), &size));
  }
  ~Rank() {
    for (fid* object : {&ep->fid, &av->fid, &cq->fid, &domain->fid, &fabric->fid})
      EXPECT_EQ(fi_close(object), 0);
  }

  fi_addr_t insert(const Name& peer) const {
    fi_addr_t index = 0;
    fi_av_insert(av, peer.data(), 1, &index, 0, nullptr);
    return index;
  }

  // The next result of either kind; FI_ETIMEDOUT if none comes.
  fi_cq_err_entry next(std::chrono::milliseconds patience = 10s) const {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    fi_cq_err_entry entry{};
    while (std::chrono::steady_clock::now() < deadline) {
      const ssize_t result = fi_cq_read(cq, &entry, 1);
      if (result == 1 || (result == -FI_EAVAIL && fi_cq_readerr(cq, &entry, 0) == 1)) return entry;
      if (result != -FI_EAGAIN) throw std::runtime_error("an empty queue must answer -FI_EAGAIN");
    }
    return {.err = FI_ETIMEDOUT};
  }

  fi_cq_err_entry peek_until_found(uint64_t tag, void* context, uint64_t flags) const {
    const fi_msg_tagged message{.addr = FI_ADDR_UNSPEC, .tag = tag, .context = context};
    for (;;) {
      must(fi_trecvmsg(ep, &message, FI_PEEK | FI_COMPLETION | flags));
      if (const auto entry = next(); entry.err != FI_ENOMSG) return entry;
    }
  }

  Info info = query(make_hints());
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_ep* ep = nullptr;
  fid_av* av = nullptr;
  fid_cq* cq = nullptr;
  Name name{};
};

TEST(ProviderInfo, OffersWhatOpenMpiNeeds) {
  const Info hints = make_hints();
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  const Info info = query(hints);
  ASSERT_TRUE(info);
  EXPECT_STREQ(info->fabric_attr->prov_name, "sluice");
  EXPECT_EQ(info->domain_attr->threading, FI_THREAD_DOMAIN);
  EXPECT_EQ(info->ep_attr->mem_tag_format >> 63, 1);
  EXPECT_GT(info->ep_attr->max_msg_size, uint64_t{1} << 40);
  EXPECT_EQ(info->src_addr, nullptr);
}

TEST(ProviderInfo, DeclinesWhatItCannotDo) {
  const std::array<void (*)(fi_info&), 5> demands{
      [](fi_info& hints) { hints.caps |= FI_HMEM; }, [](fi_info& hints) { hints.ep_attr->type = FI_EP_MSG; },
      [](fi_info& hints) { hints.addr_format = FI_ADDR_STR; },
      [](fi_info& hints) { hints.tx_attr->inject_size = 1 << 20; },
      [](fi_info& hints) { hints.domain_attr->cq_data_size = 9; }};
  for (const auto demand : demands) {
    const Info hints = make_hints();
    demand(*hints);
    EXPECT_FALSE(query(hints));
  }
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

TEST_F(Provider, AForkedChildThatClosesAndExitsLeavesTheParentAlone) {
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
  // Runs last, so that the keepers have a handshake to do after the libraries under them have shut down.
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
