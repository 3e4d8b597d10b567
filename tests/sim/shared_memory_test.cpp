#include "tests/sim/pair.hpp"
#include "tests/sim/workload.hpp"

namespace sluice::sim {
namespace {

constexpr size_t kLarge = 3 << 20;

struct SharedMemory : testing::Test, Pair {
  SharedMemory() : Pair(OnOneMachine(), {.peer_timeout = 2s}) {}

  // Starts a large transfer from a to b, and runs until a part of it has crossed.
  void start_large_transfer() {
    payload = pattern(kLarge);
    buffer.assign(kLarge, {});
    ASSERT_EQ(b.receive(a, buffer), Status::kOk);
    ASSERT_EQ(a.send(b, payload), Status::kOk);
    ASSERT_TRUE(network.run_until([&] { return buffer[1000] == payload[1000]; }, 1s));
    ASSERT_TRUE(b.received.empty());
  }

  bool receive_ends_within(Duration limit) {
    return network.run_until([&] { return !b.received.empty(); }, limit);
  }
};

TEST_F(SharedMemory, CarriesEverySizeAndSendsNoPacket) {
  for (const size_t size :
       {0UL, 1UL, 56UL, 57UL, kEagerLimit, kEagerLimit + 1, kBufferedLimit, kBufferedLimit + 1, kLarge})
    EXPECT_TRUE(transfers(size)) << size;
  EXPECT_EQ(a.counters.shm_messages, 9);
  EXPECT_EQ(b.counters.shm_single_copy_bytes, kLarge + kBufferedLimit + 1);
  EXPECT_TRUE(both_close(10ms));
  EXPECT_EQ(a.counters.tx_frames + b.counters.tx_frames, 0);
  EXPECT_TRUE(a.reports.empty() && b.reports.empty());
}

TEST_F(SharedMemory, GoesOnThroughTheRingIfSingleCopiesAreRefusedInMidTransfer) {
  start_large_transfer();
  machine->allows_single_copy = false;
  ASSERT_TRUE(receive_ends_within(1s));
  EXPECT_EQ(b.received[0].status, Status::kOk);
  EXPECT_TRUE(buffer == payload);
  EXPECT_GT(b.counters.shm_single_copy_bytes, 0);
  EXPECT_LT(b.counters.shm_single_copy_bytes, kLarge);
}

TEST_F(SharedMemory, ADeathInMidTransferFailsTheReceiveAtOnce) {
  start_large_transfer();
  a.kill();
  ASSERT_TRUE(receive_ends_within(2ms));
  EXPECT_EQ(b.received[0].status, Status::kPeerLost);
  EXPECT_TRUE(b.has_reported("its process has ended"));
}

TEST_F(SharedMemory, WhatARankWroteBeforeItDiedStillArrives) {
  connect();
  b.stop();
  payload = pattern(8, 7);
  ASSERT_EQ(a.send(b, payload), Status::kOk);
  a.kill();
  b.resume();
  network.run_for(2ms);
  ASSERT_EQ(b.receive(a, buffer), Status::kOk);
  EXPECT_TRUE(buffer == payload);
  EXPECT_EQ(b.receive(a, buffer), Status::kPeerLost);
}

TEST_F(SharedMemory, ARankThatDoesNotRunIsLostAfterTheTimeoutAndNoSooner) {
  connect();
  a.stop();
  ASSERT_EQ(b.receive(a, buffer), Status::kOk);
  EXPECT_FALSE(receive_ends_within(1950ms));
  ASSERT_TRUE(receive_ends_within(150ms));
  EXPECT_TRUE(b.has_reported("has not run for 2 s"));
}

TEST_F(SharedMemory, ARankThatEndedUnmetIsALossOnlyToThoseWhoNeedIt) {
  b.peer(a);
  a.kill();
  network.run_for(5s);
  EXPECT_TRUE(b.reports.empty());
  ASSERT_EQ(b.receive(a, buffer), Status::kOk);
  ASSERT_TRUE(receive_ends_within(50ms));
  EXPECT_EQ(b.received[0].status, Status::kPeerLost);
}

TEST_F(SharedMemory, TriesAgainWhileNoRingCanBePassed) {
  machine->is_busy = true;
  ASSERT_FALSE(transfers(8, 100ms));
  machine->is_busy = false;
  ASSERT_TRUE(receive_ends_within(50ms));
  EXPECT_TRUE(buffer == payload);
}

TEST(SharedMemoryAndNetwork, DeliverInOrderSideBySide) {
  for (uint64_t seed = 1; seed <= 40; seed++) {
    const Outcome outcome = run({.seed = seed,
                                 .hosts = 5,
                                 .hosts_per_machine = 3,
                                 .single_copy = seed % 2 == 0,
                                 .wire = {.loss = 0.02},
                                 .slow_hosts = seed % 3 == 0});
    ASSERT_EQ(outcome.failure, "");
    EXPECT_GT(outcome.counters.shm_messages, 0);
    EXPECT_GT(outcome.counters.tx_frames, 0);
  }
}

}  // namespace
}  // namespace sluice::sim
