// The provider's untagged messages, completion levels, counters and ways to wait.

#include <poll.h>

#include <map>
#include <thread>

#include "tests/unit/provider_rig.hpp"

namespace sluice::provider_test {
namespace {

class Messages : public TwoRanks {
 protected:
  void post_shared(std::string& buffer, size_t least_room) {
    must(fi_setopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least_room, sizeof least_room));
    const iovec list{buffer.data(), buffer.size()};
    const fi_msg message{.msg_iov = &list, .iov_count = 1, .addr = FI_ADDR_UNSPEC, .context = &buffer};
    must(fi_recvmsg(b.ep, &message, FI_MULTI_RECV | FI_COMPLETION));
  }
  void post_text() { must(fi_recv(b.ep, text.data(), text.size(), nullptr, FI_ADDR_UNSPEC, &text)); }

  std::array<char, 8> text{};
};

TEST_P(Messages, TaggedAndUntaggedOnesDoNotMatchEachOther) {
  post_text();
  must(fi_tinject(a.ep, "tagged", 7, to_b, 0));
  must(fi_senddata(a.ep, "plain", 6, nullptr, 42, to_b, &context));
  const auto entry = b.next();
  EXPECT_EQ(std::tuple(entry.err, entry.flags, entry.len, entry.data),
            std::tuple(0, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA, 6U, 42U));
  EXPECT_STREQ(text.data(), "plain");
  EXPECT_EQ(a.next().flags, FI_MSG | FI_SEND);
}

TEST_P(Messages, AMultiReceiveIsReleasedByItsLastCompletionOnly) {
  std::string buffer(100'010, '.');
  post_shared(buffer, 8);
  // The large one ends last, though it lies first.
  const std::string large(100'000, 'L');
  must(fi_send(a.ep, large.data(), large.size(), nullptr, to_b, &context));
  for (const char* word : {"ab", "cd", "ef"}) must(fi_inject(a.ep, word, 2, to_b));
  std::map<ptrdiff_t, size_t> parts;
  for (int i = 0; i < 3; ++i) {
    const auto entry = b.next();
    ASSERT_EQ(std::tuple(entry.err, (entry.flags & FI_MULTI_RECV) != 0), std::tuple(0, i == 2));
    parts[static_cast<char*>(entry.buf) - buffer.data()] = entry.len;
  }
  EXPECT_EQ(parts, (std::map<ptrdiff_t, size_t>{{0, 100'000}, {100'000, 2}, {100'002, 2}}));
  EXPECT_TRUE(buffer == large + "abcd......");
  post_text();
  EXPECT_EQ(b.next().op_context, &text);
  EXPECT_STREQ(text.data(), "ef");
  EXPECT_EQ(a.next().op_context, &context);
}

TEST_P(Messages, ACancelledMultiReceiveIsReleased) {
  std::string buffer(100, '.');
  post_shared(buffer, 8);
  must(fi_cancel(&b.ep->fid, &buffer));
  const auto entry = b.next();
  EXPECT_EQ(std::tuple(entry.err, entry.flags & FI_MULTI_RECV), std::tuple(FI_ECANCELED, FI_MULTI_RECV));
}

TEST_P(Messages, DeliveryCompleteNeedsThePeerButNoReceive) {
  const fi_msg message{.addr = to_b, .context = &context};
  for (const uint64_t level : {FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE}) {
    must(fi_sendmsg(a.ep, &message, FI_COMPLETION | level));
    const auto entry = a.next();
    EXPECT_EQ(std::tuple(entry.err, entry.op_context), std::tuple(0, &context));
  }
  const Variable timeout("FI_SLUICE_PEER_TIMEOUT", "0.3");
  const Rank survivor(full_hints());
  const fi_msg unheard{.addr = survivor.insert(Rank().name), .context = &context};
  must(fi_sendmsg(survivor.ep, &unheard, FI_COMPLETION | FI_DELIVERY_COMPLETE));
  EXPECT_EQ(survivor.next().err, FI_EHOSTUNREACH);
}

TEST_P(Messages, AnInjectThatWaitsForItsMatchFreesItsBufferAtOnce) {
  text = {"first"};
  const iovec list{text.data(), text.size()};
  const fi_msg message{.msg_iov = &list, .iov_count = 1, .addr = to_b, .context = &context};
  must(fi_sendmsg(a.ep, &message, FI_COMPLETION | FI_INJECT | FI_MATCH_COMPLETE));
  text = {"second"};
  EXPECT_EQ(a.next(20ms).err, FI_ETIMEDOUT);
  post_text();
  EXPECT_EQ(b.next().err, 0);
  EXPECT_STREQ(text.data(), "first");
  EXPECT_EQ(a.next().op_context, &context);
}

TEST_P(Messages, ADiscardedMessageIsGoneAndItsSendEnds) {
  const std::string large(100'000, 'L');
  must(fi_tsend(a.ep, large.data(), large.size(), nullptr, to_b, 1, &text));
  must(fi_tinject(a.ep, "small", 6, to_b, 1));
  const auto entry = b.peek_until_found(1, &context, FI_DISCARD);
  EXPECT_EQ(std::tuple(entry.err, entry.len), std::tuple(0, large.size()));
  EXPECT_EQ(a.next().op_context, &text);
  EXPECT_EQ(b.peek_until_found(1, &context, FI_CLAIM).len, 6);
  const fi_msg_tagged message{.addr = FI_ADDR_UNSPEC, .tag = 1, .context = &context};
  must(fi_trecvmsg(b.ep, &message, FI_CLAIM | FI_DISCARD | FI_COMPLETION));
  EXPECT_EQ(b.next().err, 0);
  must(fi_trecvmsg(b.ep, &message, FI_PEEK | FI_COMPLETION));
  EXPECT_EQ(b.next().err, FI_ENOMSG);
}

TEST_P(Messages, TheSourceIsKnownOnceItIsInserted) {
  const Rank stranger(full_hints());
  const auto source_of = [&](const Rank& sender) {
    post_text();
    must(fi_inject(sender.ep, "", 0, sender.insert(b.name)));
    fi_cq_tagged_entry entry{};
    fi_addr_t source = 12345;
    must(fi_cq_sreadfrom(b.cq, &entry, 1, &source, nullptr, 10'000));
    return source;
  };
  EXPECT_EQ(source_of(a), to_a);
  EXPECT_EQ(source_of(stranger), FI_ADDR_NOTAVAIL);
  const fi_addr_t inserted = b.insert(stranger.name);
  EXPECT_EQ(source_of(stranger), inserted);
}

TEST_P(Messages, CountersCountInjectsAndKeepErrorsApart) {
  post_text();
  post_text();
  must(fi_inject(a.ep, "fits", 5, to_b));
  EXPECT_EQ(fi_cntr_wait(b.received, 1, 10'000), 0);
  EXPECT_EQ(fi_cntr_wait(b.received, 2, 10), -FI_ETIMEDOUT);
  must(fi_send(a.ep, "does not fit", 13, nullptr, to_b, &context));
  EXPECT_EQ(fi_cntr_wait(b.received, 2, 10'000), -FI_EAVAIL);
  EXPECT_EQ(fi_cntr_readerr(b.received), 1);
  EXPECT_EQ(fi_cntr_wait(b.received, 2, 0), -FI_ETIMEDOUT);
  EXPECT_EQ(b.next().err, 0);
  EXPECT_EQ(b.next().err, FI_ETRUNC);
  EXPECT_EQ(a.next().err, 0);
  EXPECT_EQ(fi_cntr_read(a.transmitted), 2);
  EXPECT_EQ(fi_close(&a.transmitted->fid), -FI_EBUSY);
}

TEST_P(Messages, ABlockingReadEndsByTimeoutOrSignal) {
  fi_cq_tagged_entry entry{};
  EXPECT_EQ(fi_cq_sread(b.cq, &entry, 1, nullptr, 5), -FI_EAGAIN);
  const std::jthread other([&] {
    std::this_thread::sleep_for(10ms);
    fi_cq_signal(b.cq);
  });
  EXPECT_EQ(fi_cq_sread(b.cq, &entry, 1, nullptr, -1), -FI_EAGAIN);
}

TEST_P(Messages, AQueuesDescriptorWakesASleeper) {
  pollfd bell{.events = POLLIN};
  fid* queue = &b.cq->fid;
  must(fi_control(queue, FI_GETWAIT, &bell.fd));
  for (int round = 0; round < 2; ++round) {
    post_text();
    ASSERT_EQ(fi_trywait(b.fabric, &queue, 1), 0);
    EXPECT_EQ(poll(&bell, 1, 0), 0);
    must(fi_inject(a.ep, "", 0, to_b));
    EXPECT_EQ(poll(&bell, 1, 10'000), 1);
    EXPECT_EQ(fi_trywait(b.fabric, &queue, 1), -FI_EAGAIN);
    EXPECT_EQ(b.next().op_context, &text);
  }
}

TEST_P(Messages, APollSetNamesWhatHasNews) {
  fi_poll_attr attributes{};
  fid_poll* set = nullptr;
  must(fi_poll_open(b.domain, &attributes, &set));
  for (fid* member : {&b.cq->fid, &b.transmitted->fid, &b.received->fid}) must(fi_poll_add(set, member, 0));
  const auto news = [&] {
    std::vector<void*> contexts(3);
    contexts.resize(static_cast<size_t>(fi_poll(set, contexts.data(), 3)));
    return contexts;
  };
  post_text();
  must(fi_inject(a.ep, "", 0, to_b));
  must(fi_cntr_wait(b.received, 1, 10'000));
  EXPECT_THAT(news(), testing::UnorderedElementsAre(&b.cq, &b.received));
  b.next();
  EXPECT_THAT(news(), testing::IsEmpty());
  EXPECT_EQ(fi_close(&set->fid), 0);
}

INSTANTIATE_TEST_SUITE_P(Provider, Messages, testing::Bool(), path_name);

TEST(ProviderEvents, AQueueGivesBackWhatWasWritten) {
  const Rank rank;
  fi_eq_attr attributes{.flags = FI_WRITE, .wait_obj = FI_WAIT_FD};
  fid_eq* queue = nullptr;
  pollfd bell{.events = POLLIN};
  must(fi_eq_open(rank.fabric, &attributes, &queue, nullptr));
  must(fi_control(&queue->fid, FI_GETWAIT, &bell.fd));
  must(fi_eq_write(queue, FI_NOTIFY, "event", 6, 0));
  EXPECT_EQ(poll(&bell, 1, 0), 1);
  uint32_t type = 99;
  std::array<char, 8> text{};
  EXPECT_EQ(fi_eq_read(queue, &type, text.data(), 2, 0), -FI_ETOOSMALL);
  EXPECT_EQ(fi_eq_read(queue, &type, text.data(), text.size(), 0), 6);
  EXPECT_EQ(std::tuple(type, std::string(text.data())), std::tuple(FI_NOTIFY, "event"));
  EXPECT_EQ(poll(&bell, 1, 0), 0);
  EXPECT_EQ(fi_eq_sread(queue, &type, text.data(), text.size(), 2, 0), -FI_EAGAIN);
  EXPECT_EQ(fi_close(&queue->fid), 0);
}

}  // namespace
}  // namespace sluice::provider_test
