// The installed API, through libsluice alone.

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "sluice/sluice.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<int64_t>;

constexpr Timeout kTimeout = 30s;

Bytes from(const Numbers& numbers) { return std::as_bytes(std::span(numbers)); }
MutableBytes into(Numbers& numbers) { return std::as_writable_bytes(std::span(numbers)); }

Numbers counting(size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

auto refused(const char* cause) {
  return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(cause));
}

// The parameter is the value of FI_SLUICE_SHM.
class Api : public testing::TestWithParam<const char*> {
 protected:
  NodeSettings settings{{"FI_SLUICE_DRIVER", "udp:lo"}, {"FI_SLUICE_SHM", GetParam()}};
  Node a{settings};
  std::optional<Node> b{std::in_place, settings};
  PeerId to_b = a.add_peer(b->address());
  PeerId to_a = b->add_peer(a.address());
  Numbers got = Numbers(1);
};

INSTANTIATE_TEST_SUITE_P(Paths, Api, testing::Values("0", "1"));

TEST_P(Api, EventsAndBlockingCallsDoNotTakeEachOthersCompletions) {
  const Numbers large = counting(100'000);
  Numbers arrived(large.size());
  ASSERT_EQ(b->start_receive({.selector = {.tag = 1}, .buffer = into(arrived), .ticket = {&arrived, 7}}),
            Status::kOk);
  EXPECT_EQ(a.send({.peer = to_b, .payload = from(large), .envelope = {.tag = 1}}), Status::kOk);
  ASSERT_EQ(a.start_send({.peer = to_b, .payload = from(large).first(16), .envelope = {.tag = 2}}),
            Status::kOk);

  const Completion cut =
      b->receive({.selector = {.tag = 2}, .buffer = into(got), .ticket = {&got}}, kTimeout);
  EXPECT_EQ(cut.status, Status::kTruncated);
  EXPECT_EQ(cut.message.size, 16);
  EXPECT_EQ(cut.ticket.context, &got);
  const Event event = b->wait(kTimeout).value();
  EXPECT_EQ(event.kind, Event::Kind::kReceived);
  EXPECT_EQ(event.ticket.cookie, 7);
  EXPECT_EQ(event.message.peer, to_a);
  EXPECT_TRUE(arrived == large);
  EXPECT_EQ(a.wait(kTimeout).value().kind, Event::Kind::kSent);
  EXPECT_FALSE(a.poll() || b->wait(1ms));
}

TEST_P(Api, ACancelledOrTimedOutReceiveLeavesTheMessageToTheNext) {
  MessageInfo found;
  EXPECT_EQ(b->probe({}, found), Status::kNoMessage);
  EXPECT_EQ(b->receive({.buffer = into(got)}, 1ms).status, Status::kCancelled);
  ASSERT_EQ(b->start_receive({.buffer = into(got), .ticket = {&got}}), Status::kOk);
  EXPECT_TRUE(b->cancel(&got));
  EXPECT_FALSE(b->cancel(&got));
  EXPECT_EQ(b->poll().value().status, Status::kCancelled);

  EXPECT_EQ(a.send({.peer = to_b, .payload = from({42})}), Status::kOk);
  while (b->probe({}, found) == Status::kNoMessage) std::this_thread::yield();
  EXPECT_EQ(found.size, 8);
  EXPECT_EQ(b->receive({.buffer = into(got)}, 0s).status, Status::kOk);
  EXPECT_EQ(got[0], 42);
}

TEST_P(Api, AReceiveFromAClosedPeerEndsAfterItsLastMessage) {
  EXPECT_EQ(b->send({.peer = to_a, .payload = from({5}), .mode = SendMode::kInject}), Status::kOk);
  b.reset();
  const Receive receive{.selector = {.peer = to_b}, .buffer = into(got)};
  EXPECT_EQ(a.receive(receive, kTimeout).status, Status::kOk);
  EXPECT_EQ(a.receive(receive, kTimeout).status, Status::kPeerClosed);
  EXPECT_EQ(a.state_of(to_b), Status::kPeerClosed);
  EXPECT_EQ(a.send({.peer = to_b}), Status::kPeerClosed);
  EXPECT_TRUE(a.acknowledge_losses().empty());
}

TEST_P(Api, OneSidedAccessStaysInsideAnExposedRegion) {
  Numbers window{10, 20};
  const uint64_t key = b->expose({.memory = into(window), .readable = true, .writable = true});
  const Numbers five{5};
  Access write{.peer = to_b, .key = key, .address = 8, .source = from(five), .data = 9, .has_data = true};
  EXPECT_EQ(a.access(write), Status::kOk);
  const Event signal = b->wait(kTimeout).value();
  EXPECT_EQ(signal.kind, Event::Kind::kSignalled);
  EXPECT_EQ(signal.message.envelope.data, 9);
  EXPECT_EQ(a.access({.kind = Access::Kind::kAtomic,
                      .peer = to_b,
                      .key = key,
                      .source = from(five),
                      .result = into(got),
                      .op = Operator::kSum,
                      .datatype = Datatype::kInt64}),
            Status::kOk);
  EXPECT_EQ(got[0], 10);
  write.address = 9;
  EXPECT_EQ(a.access(write), Status::kRefused);

  const Access read{.kind = Access::Kind::kRead, .peer = to_b, .key = key, .result = into(got)};
  ASSERT_EQ(a.start_access(read), Status::kOk);
  EXPECT_EQ(a.wait(kTimeout).value().kind, Event::Kind::kAccessed);
  EXPECT_EQ(got[0], 15);
  b->withdraw(key);
  EXPECT_EQ(a.access(read), Status::kRefused);
  EXPECT_EQ(window, (Numbers{15, 5}));
}

TEST_P(Api, ThreadsShareANode) {
  const auto play = [](Node& node, PeerId peer, uint64_t tag) {
    Numbers heard(1);
    for (int64_t turn = 0; turn < 50; turn++) {
      ASSERT_EQ(node.send({.peer = peer, .payload = from({turn}), .envelope = {.tag = tag}}), Status::kOk);
      ASSERT_EQ(node.receive({.selector = {.tag = tag}, .buffer = into(heard)}, kTimeout).status,
                Status::kOk);
      ASSERT_EQ(heard[0], turn);
    }
  };
  std::vector<std::jthread> threads;
  for (uint64_t tag = 0; tag < 3; tag++) {
    threads.emplace_back([&, tag] { play(a, to_b, tag); });
    threads.emplace_back([&, tag] { play(*b, to_a, tag); });
  }
}

TEST_P(Api, WrongArgumentsThrowAndLeaveThePeerUnharmed) {
  const Numbers large(3000);
  EXPECT_THAT([&] { a.send({.peer = to_b + 1}); }, refused("no peer 2"));
  EXPECT_THAT([&] { a.send({.peer = kAnyPeer}); }, refused("no peer"));
  EXPECT_THAT([&] { a.receive({.selector = {.peer = 9}}); }, refused("no peer 9"));
  EXPECT_THAT([&] { a.add_peer({}); }, refused("not a Sluice address"));
  EXPECT_THAT([&] { return a.start_send({.payload = from(large), .mode = SendMode::kInject}); },
              refused("cannot inject"));
  Access access{.peer = to_b, .result = into(got)};
  const auto start = [&] { a.access(access); };
  EXPECT_THAT(start, refused("cannot use"));
  access.kind = Access::Kind::kAtomic;
  EXPECT_THAT(start, refused("do not fit"));
  access.source = from(large);
  EXPECT_THAT(start, refused("at most 4096"));
  EXPECT_EQ(a.send({.peer = to_b, .mode = SendMode::kArrived}), Status::kOk);
}

TEST(ApiSettings, CodeBeatsTheEnvironmentAndMisspellingsAreRefused) {
  setenv("FI_SLUICE_DRIVER", "nonsense", 1);
  EXPECT_THAT([] { Node(); }, refused("FI_SLUICE_DRIVER"));
  EXPECT_NO_THROW(Node(NodeSettings{{"FI_SLUICE_DRIVER", "udp:lo"}}));
  EXPECT_THAT([] { Node(NodeSettings{{"driver", "udp:lo"}}); }, refused("is not a setting"));
  unsetenv("FI_SLUICE_DRIVER");
}

}  // namespace
}  // namespace sluice
