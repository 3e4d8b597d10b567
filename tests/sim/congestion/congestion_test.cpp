#include "tests/sim/congestion/scorecard.hpp"
#include "tests/sim/pair.hpp"

namespace sluice::sim {
namespace {

class Scorecard : public testing::TestWithParam<size_t> {};

TEST_P(Scorecard, MeetsItsGoals) {
  const Trial trial = scorecard().at(GetParam());
  const Score score = play(trial.scenario);
  EXPECT_TRUE(trial.goals.are_met_by(score))
      << trial.name << ": share " << score.share << ", fairness " << score.fairness << ", resent "
      << score.resent << ", wait " << score.small_message_wait / 1us << " us";
}

std::vector<size_t> quick_trials() {
  const std::vector<Trial> trials = scorecard();
  std::vector<size_t> quick;
  for (size_t i = 0; i < trials.size(); i++) {
    if (trials[i].is_quick) quick.push_back(i);
  }
  return quick;
}
INSTANTIATE_TEST_SUITE_P(Congestion, Scorecard, testing::ValuesIn(quick_trials()));

TEST(Congestion, APathThatDropsPacketsWithEcnCarriesThemWithout) {
  Pair pair;
  pair.network.wire.drops_ecn = true;
  EXPECT_TRUE(pair.transfers(1 << 20, 200ms));
  pair.network.wire = {.gigabits = 10, .ecn_threshold = 1, .host_gigabits = 100};
  pair.network.run_for(3s);
  ASSERT_TRUE(pair.transfers(1 << 20));
  EXPECT_GT(pair.b.counters.ecn_marks, 0) << "it is tried again";
}

TEST(Congestion, StrayLossOfSmallMessagesCutsNothing) {
  Pair pair;
  pair.network.wire.loss = 0.01;
  for (int i = 0; i < 5000; i++) ASSERT_TRUE(pair.transfers(8));
  EXPECT_GT(pair.a.counters.retransmits, 20);
  EXPECT_EQ(pair.a.counters.window_cuts, 0);
}

TEST(Congestion, GrantsKeepWithinASmallReceiveBuffer) {
  Pair pair({.receive_buffer = 200'000});
  pair.network.wire.ring_packets = 256;
  pair.connect();
  pair.b.poll_gap = 1ms;
  ASSERT_TRUE(pair.transfers(8 << 20));
  EXPECT_LT(pair.a.counters.retransmits * 100, pair.a.counters.tx_frames);
}

TEST(Congestion, OneSidedWritesFillALongPath) {
  Pair pair;
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  pair.network.wire = {.delay = 10ms, .gigabits = 2};
  std::vector<std::byte> memory(64 << 20);
  const auto payload = pattern(memory.size());
  Regions regions;
  regions.add(1, {.memory = memory, .writable = true});
  pair.b.core.expose(&regions);
  pair.a.post(Access{.peer = pair.a.peer(pair.b), .key = 1, .source = payload});
  EXPECT_TRUE(pair.network.run_until([&] { return !pair.a.accessed.empty(); }, 700ms));
  EXPECT_TRUE(memory == payload);
}

TEST(Congestion, AComputingReceiverIsNoCongestion) {
  Pair pair;
  pair.connect();
  pair.b.poll_gap = 1ms;
  ASSERT_TRUE(pair.transfers(8 << 20));
  EXPECT_EQ(pair.a.counters.window_cuts, 0);
  EXPECT_EQ(pair.a.counters.retransmits, 0);
}

TEST(Congestion, LearnsThatTheRouteHasBecomeLonger) {
  Pair pair;
  ASSERT_TRUE(pair.transfers(1 << 20));
  pair.network.wire.delay = 2ms;
  EXPECT_TRUE(pair.transfers(16 << 20, 5s));
}

TEST(Recovery, ALostLastPacketIsRepairedWithinAProbeGap) {
  Pair pair;
  pair.connect();
  pair.network.tap = [first = true](Host&, const Packet&) mutable { return !std::exchange(first, false); };
  EXPECT_TRUE(pair.transfers(8, 80us));
  EXPECT_EQ(pair.a.counters.retransmits, 1);
}

TEST(Recovery, ReorderingSoonStopsCausingResends) {
  Pair pair;
  pair.network.wire.reorder = 0.1;
  ASSERT_TRUE(pair.transfers(16 << 20));
  EXPECT_LT(pair.a.counters.retransmits * 200, pair.a.counters.tx_frames);
}

// The ack is applied only after the send, which must not make that send look old.
TEST(Probes, NoneFollowsASendThatComesLongAfterTheLastPoll) {
  Pair pair;
  pair.connect();
  std::array<std::byte, 8> buffer{};
  pair.a.receive(pair.b, buffer);
  pair.b.receive(pair.a, buffer);
  pair.a.send(pair.b, buffer);
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.b.received.empty(); }, 1ms));
  pair.b.send(pair.a, buffer);
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.a.received.empty(); }, 1ms));
  const uint64_t probes = pair.a.counters.tail_probes;
  pair.a.stop();
  pair.network.run_for(500us);
  pair.a.resume();
  pair.a.core.set_time(pair.network.now());
  pair.a.send(pair.b, buffer);
  pair.network.run_for(1ms);
  EXPECT_EQ(pair.a.counters.tail_probes, probes);
}

}  // namespace
}  // namespace sluice::sim
