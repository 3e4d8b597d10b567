// How many round trips and packets a message costs, in virtual time.
#include "tests/sim/pair.hpp"

namespace sluice::sim {
namespace {

// As a program that calls MPI_Recv `count` times. Returns how long that takes.
Duration receive_in_turn(Pair& pair, size_t size, size_t count) {
  std::vector<std::byte> buffer(size);
  const Time start = pair.network.now();
  for (size_t i = 0; i < count; i++) {
    pair.b.received.clear();
    pair.b.receive(pair.a, buffer);
    EXPECT_TRUE(pair.network.run_until([&] { return !pair.b.received.empty(); }, 1s));
  }
  return pair.network.now() - start;
}

struct LongPath : testing::Test, Pair {
  static constexpr Duration kRoundTrip = 1ms;
  LongPath() { network.wire.delay = kRoundTrip / 4; }  // to the switch, and from it
};

TEST_F(LongPath, AMessageOfUpTo64KiBTakesOneTripOnceTheWindowsHaveOpened) {
  for (int i = 0; i < 10; i++) ASSERT_TRUE(transfers(kBufferedLimit));
  network.run_for(10ms);
  for (const size_t size : {kEagerLimit + 1, kBufferedLimit}) {
    const Time start = network.now();
    ASSERT_TRUE(transfers(size));
    EXPECT_LT(network.now() - start, kRoundTrip * 6 / 10);
    network.run_for(10ms);
  }
}

TEST_F(LongPath, ABurstThatOutrunsItsCreditCostsNoRoundTripAMessage) {
  connect();
  for (const size_t size : {size_t{256}, size_t{20'000}}) {
    const size_t count = size < 1000 ? 3000 : 300;
    payload = pattern(size);
    for (size_t i = 0; i < count; i++) a.send(b, payload);
    network.run_for(100ms);
    EXPECT_LT(receive_in_turn(*this, size, count), 30 * kRoundTrip) << size;
  }
  EXPECT_GT(a.counters.credit_stalls, 2000);
}

TEST_F(LongPath, NorDoesOneWhoseSenderHasBegunToClose) {
  connect();
  b.stop();
  payload = pattern(1000);
  for (int i = 0; i < 3000; i++) a.send(b, payload);
  a.close();
  b.resume();
  network.run_for(50ms);
  EXPECT_LT(receive_in_turn(*this, payload.size(), 3000), 200 * kRoundTrip);
  EXPECT_EQ(b.received.back().status, Status::kOk);
}

TEST(Flood, AReceiveOfAMessageThatLackedCreditLetsInOnlyAPartOfTheRest) {
  Pair pair;
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  pair.connect();
  constexpr uint64_t kCount = 220'000;
  const auto payload = pattern(8);
  for (uint64_t tag = 0; tag < kCount; tag++) pair.a.send(pair.b, payload, tag);
  pair.network.run_for(100ms);
  const uint64_t paused_at = pair.b.counters.rx_messages;
  ASSERT_LT(paused_at, 160'000);
  std::vector<std::byte> buffer(8);
  for (const uint64_t tag : {uint64_t{100'000}, kCount - 1}) {
    EXPECT_LT(pair.b.counters.rx_messages, paused_at + 20'000);
    pair.b.received.clear();
    pair.b.receive(pair.a, buffer, tag);
    ASSERT_TRUE(pair.network.run_until([&] { return !pair.b.received.empty(); }, 1s));
    pair.network.run_for(10ms);
  }
  EXPECT_EQ(buffer, payload);
}

// Returns how much of a transfer of 48 MiB has arrived when a later message completes.
size_t arrived_before(Pair& pair, size_t size) {
  const auto long_payload = pattern(48 << 20);
  std::vector<std::byte> long_buffer(long_payload.size());
  pair.b.receive(pair.a, long_buffer, 1);
  pair.a.send(pair.b, long_payload, 1);
  EXPECT_TRUE(pair.network.run_until([&] { return long_buffer[100'000] == long_payload[100'000]; }, 1s));
  EXPECT_TRUE(pair.transfers(size));
  const size_t arrived = std::ranges::mismatch(long_buffer, long_payload).in1 - long_buffer.begin();
  EXPECT_TRUE(pair.network.run_until([&] { return pair.b.received.size() == 2; }, 1s));
  EXPECT_TRUE(long_buffer == long_payload);
  return arrived;
}

TEST(LongTransfer, HoldsUpNoShorterOne) {
  for (const size_t size : {32 << 10, 512 << 10}) {
    Pair across;
    EXPECT_LT(arrived_before(across, size), 4 << 20) << size;
    Pair within{Pair::OnOneMachine()};
    EXPECT_LT(arrived_before(within, size), 4 << 20) << size;
  }
}

TEST(LongTransfer, PausesForAShortMessageButNotForAnEndlessRunOfThem) {
  Pair pair;
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  pair.network.wire.gigabits = 10;
  std::vector<std::byte> payload(64 << 20), buffer(payload.size());
  pair.b.receive(pair.a, buffer, 1);
  pair.a.send(pair.b, payload, 1);
  pair.network.run_for(2ms);
  int bulk = 0;
  pair.network.tap = [&](Host&, const Packet& packet) {
    bulk += header_of(packet).type == wire::PacketType::kBulk ? 1 : 0;
    return true;
  };
  const auto bulk_packets_in = [&](int steps, bool chatters) {
    bulk = 0;
    for (int i = 0; i < steps; i++) {
      pair.a.core.set_time(pair.network.now());
      if (chatters) pair.a.send(pair.b, {}, 2, SendMode::kInject);
      pair.network.run_for(200us);
    }
    return bulk;
  };
  const int alone = bulk_packets_in(100, false);
  EXPECT_EQ(bulk_packets_in(3, true), 0);
  EXPECT_GT(bulk_packets_in(100, true), alone * 85 / 100);
}

TEST_F(LongPath, TheStartOfALargeMessageLeavesBeforeItsReceiveInWholeBatches) {
  for (int i = 0; i < 10; i++) ASSERT_TRUE(transfers(1 << 20));
  for (const auto& [size, kib] :
       {std::pair(kBufferedLimit + 1, 60), {120 << 10, 60}, {(120 << 10) + 1, 120}}) {
    network.run_for(5ms);
    payload = pattern(size);
    size_t sent = 0;
    network.tap = [&](Host& from, const Packet& packet) {
      sent += &from == &a ? wire::PacketView(packet).payload().size() : 0;
      return true;
    };
    a.send(b, payload);
    network.run_for(5ms);
    EXPECT_EQ(sent >> 10, kib) << size;
    network.tap = {};
    receive_in_turn(*this, size, 1);
  }
}

TEST(SystemCalls, ASteadyExchangeNeedsNoPacketsForAcksOrCredit) {
  Pair pair({.sends_by_system_call = true});
  const auto payload = pattern(48 << 10);
  std::vector<std::byte> at_a(payload.size()), at_b(payload.size());
  const auto swap_messages = [&] {
    pair.a.received.clear();
    pair.b.received.clear();
    pair.a.receive(pair.b, at_a);
    pair.b.receive(pair.a, at_b);
    pair.a.send(pair.b, payload);
    pair.b.send(pair.a, payload);
    return pair.network.run_until([&] { return !pair.a.received.empty() && !pair.b.received.empty(); }, 1s);
  };
  for (int i = 0; i < 100; i++) ASSERT_TRUE(swap_messages());
  int without_message_bytes = 0;
  pair.network.tap = [&](Host&, const Packet& packet) {
    without_message_bytes += packet.size() < 100 ? 1 : 0;
    return true;
  };
  for (int i = 0; i < 100; i++) ASSERT_TRUE(swap_messages());
  EXPECT_EQ(without_message_bytes, 0);
}

TEST(Rest, SpacesHeartbeatsToAQuarterOfTheTimeoutUntilItEnds) {
  Pair pair;
  pair.connect();
  for (Host* host : {&pair.a, &pair.b}) host->set_resting(true);
  pair.network.run_for(100s);
  const uint64_t heartbeats = pair.a.counters.heartbeats + pair.b.counters.heartbeats;
  EXPECT_THAT(heartbeats, testing::AllOf(testing::Ge(6), testing::Le(16)));
  pair.a.set_resting(false);
  pair.network.run_for(500ms);
  pair.a.set_resting(true);
  pair.network.run_for(2s);
  EXPECT_EQ(pair.a.counters.heartbeats + pair.b.counters.heartbeats, heartbeats)
      << "a short break changes nothing";
  pair.a.set_resting(false);
  pair.network.run_for(4s);
  EXPECT_GE(pair.a.counters.heartbeats + pair.b.counters.heartbeats, heartbeats + 3);
  EXPECT_TRUE(pair.a.reports.empty() && pair.b.reports.empty());
}

TEST(Rest, MakesAWriterOfThisHostRingOneDoorbell) {
  Pair pair{Pair::OnOneMachine()};
  pair.connect();
  EXPECT_EQ(pair.machine->doorbells, 0);
  pair.b.set_resting(true);
  for (int i = 0; i < 3; i++) ASSERT_TRUE(pair.transfers(8));
  EXPECT_EQ(pair.machine->doorbells, 1);
  pair.b.set_resting(true);
  pair.b.set_resting(false);
  ASSERT_TRUE(pair.transfers(8));
  EXPECT_EQ(pair.machine->doorbells, 1);
}

TEST(Closing, TakesNoLongWaitOnceBothHaveSaidBye) {
  Pair pair;
  pair.connect();
  EXPECT_TRUE(pair.both_close(8ms));
}

}  // namespace
}  // namespace sluice::sim
