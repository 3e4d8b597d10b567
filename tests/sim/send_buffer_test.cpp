// Sends that complete before their receive, as they do on TCP.

#include "tests/sim/pair.hpp"

namespace sluice::sim {
namespace {

using message::SendBuffer;

// As a program that calls MPI_Send `count` times, reusing its buffer once each send has completed.
class BlockingSender {
 public:
  BlockingSender(Host& from, Host& to, size_t size, size_t count) : from_(from), buffer_(size) {
    from.after_poll = [this, &to, count] {
      while (from_.sent.size() == started_ && started_ < count) {
        store(buffer_.data(), started_++);
        from_.send(to, buffer_);
      }
    };
    from.after_poll();
  }

  size_t completed() const { return from_.sent.size(); }

 private:
  Host& from_;
  std::vector<std::byte> buffer_;
  uint64_t started_ = 0;
};

void expect_numbered(Network& network, Host& at, Host& from, size_t size, size_t count) {
  std::vector<std::byte> buffer(size);
  for (uint64_t number = 0; number < count; number++) {
    at.received.clear();
    at.receive(from, buffer);
    ASSERT_TRUE(network.run_until([&] { return !at.received.empty(); }, 1s));
    ASSERT_EQ(load<uint64_t>(buffer.data()), number);
  }
}

TEST(SendBuffer, ASendUpToTheLimitCompletesWithoutItsReceive) {
  for (const size_t size : {kEagerLimit, kEagerLimit + 1, kBufferedLimit, kBufferedLimit + 1}) {
    Pair pair;
    pair.connect();
    auto payload = pattern(size);
    pair.a.send(pair.b, payload);
    pair.network.run_for(1ms);
    ASSERT_EQ(pair.a.sent.size(), size <= kBufferedLimit ? 1 : 0) << size;
    if (size <= kBufferedLimit) std::ranges::fill(payload, std::byte{});

    std::vector<std::byte> buffer(size);
    pair.b.receive(pair.a, buffer);
    pair.network.run_for(1ms);
    EXPECT_EQ(buffer, pattern(size));
    EXPECT_EQ(pair.a.sent.size(), 1);
  }
}

TEST(SendBuffer, ASynchronousSendWaitsForItsReceive) {
  Pair pair;
  const auto payload = pattern(100);
  pair.a.send(pair.b, payload, 0, SendMode::kDelivered);
  pair.network.run_for(1s);
  EXPECT_THAT(pair.a.sent, testing::IsEmpty());
}

TEST(SendBuffer, ARingOfThreeThatAllSendFirstGoesOn) {
  constexpr size_t kSize = 60'000;
  constexpr size_t kCount = SendBuffer::kUsualSize / kSize + 100;
  Pair pair;
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  Host& c = pair.network.add_host();
  const BlockingSender first(pair.a, pair.b, kSize, kCount);
  const BlockingSender second(pair.b, c, kSize, kCount);
  const BlockingSender third(c, pair.a, kSize, kCount);
  ASSERT_TRUE(pair.network.run_until(
      [&] { return first.completed() + second.completed() + third.completed() == 3 * kCount; }, 20ms));
  expect_numbered(pair.network, pair.b, pair.a, kSize, kCount);
}

TEST(SendBuffer, ASenderAtTheCapNamesItsPeerOnceAndGoesOnWhenThatReceives) {
  constexpr size_t kFitting = SendBuffer::kCap / (kBufferedLimit + 128);
  static_assert(kFitting * kBufferedLimit >= 128 << 20);
  Pair pair;
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  const BlockingSender sender(pair.a, pair.b, kBufferedLimit, kFitting + 100);
  pair.network.run_for(2s);
  const size_t completed = sender.completed();
  EXPECT_THAT(completed - kFitting, testing::Le(message::kMaxCredit / kBufferedLimit)) << "a few had credit";
  EXPECT_THAT(pair.a.reports, testing::IsEmpty());
  pair.network.run_for(30s);
  EXPECT_THAT(pair.a.reports, testing::ElementsAre(testing::HasSubstr(to_string(pair.b.socket) + " waits")));

  expect_numbered(pair.network, pair.b, pair.a, kBufferedLimit, completed - kFitting + 1);
  EXPECT_TRUE(pair.network.run_until([&] { return sender.completed() > completed; }, 1s));
}

TEST(SendBuffer, AnInjectThatIsTriedAgainFindsRoom) {
  Pair pair;
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  const auto payload = pattern(kEagerLimit);
  for (size_t sent = 0; sent < 2 * SendBuffer::kUsualSize / kEagerLimit; sent++) {
    for (int tries = 0; pair.a.send(pair.b, payload, 0, SendMode::kInject) == Status::kAgain; tries++) {
      ASSERT_LT(tries, 10);
      pair.network.run_for(100us);
    }
  }
}

TEST(SendBuffer, AReceiverThatIsMerelySlowHoldsItsSenderBack) {
  constexpr size_t kSize = 20'000;
  constexpr size_t kReceived = 2000;
  Pair pair;
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  pair.connect();
  const BlockingSender sender(pair.a, pair.b, kSize, SendBuffer::kCap / kSize);
  pair.network.run_for(300us);
  expect_numbered(pair.network, pair.b, pair.a, kSize, kReceived);
  EXPECT_GT(sender.completed(), kReceived + 1000);
  EXPECT_LT((sender.completed() - kReceived) * kSize, SendBuffer::kUsualSize * 5 / 4);
}

// As osc/pt2pt answers gets, and then a flush once those sends have completed.
TEST(SendBuffer, ALaterMessageNeverCompletesBeforeThoseWhoseSendsHadCompleted) {
  for (uint64_t seed = 1; seed <= 20; seed++) {
    Pair pair({}, seed);
    pair.connect();
    pair.network.wire.loss = 0.02;
    pair.network.wire.delay = seed % 2 == 0 ? 3us : 300us;
    constexpr uint64_t kGets = 40;
    const auto payload = pattern(kBufferedLimit);
    std::vector buffers(kGets + 1, std::vector<std::byte>(kBufferedLimit));
    for (uint64_t tag = 0; tag <= kGets; tag++) pair.b.receive(pair.a, buffers[tag], tag);
    for (uint64_t tag = 0; tag < kGets; tag++) {
      const size_t size = 1 + pair.network.random() % (seed % 4 < 2 ? 4000 : kBufferedLimit);
      pair.a.send(pair.b, Bytes(payload).first(size), tag);
    }
    ASSERT_TRUE(pair.network.run_until([&] { return pair.a.sent.size() == kGets; }, 1s));
    pair.a.send(pair.b, {}, kGets);
    ASSERT_TRUE(pair.network.run_until([&] { return pair.b.received.size() == kGets + 1; }, 10s));
    EXPECT_EQ(pair.b.received.back().message.envelope.tag, kGets) << "seed " << seed;
  }
}

}  // namespace
}  // namespace sluice::sim
