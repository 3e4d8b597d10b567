// Striping over rails, and losing one.

#include "base/format.hpp"
#include "tests/sim/paths/rig.hpp"

namespace sluice::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const core::Config kTwoRails = with_rails(2);

struct TwoRails : Pair {
  explicit TwoRails(double first = 10, double second = 10, const core::Config& config = kTwoRails)
      : Pair(config) {
    for (Host* host : {&a, &b}) {
      host->nics[0].set_speed(first);
      host->nics[1].set_speed(second);
    }
  }
};

TEST(Rails, CarryTheSumOfWhatEachDoesAloneAndResendNothing) {
  for (const auto& [first, second] : {std::pair(10.0, 10.0), {25.0, 10.0}, {1.0, 10.0}, {100.0, 100.0}}) {
    Pair alone;
    alone.network.wire.gigabits = first;
    Stream single(alone);
    const Duration time = scaled(400ms, 1 / (first + second));
    single.gigabits_over(time / 4);
    const double share = single.gigabits_over(4 * time) / first;
    TwoRails pair(first, second);
    Stream both(pair);
    both.gigabits_over(time / 4);
    EXPECT_GT(both.gigabits_over(time), 0.95 * share * (first + second)) << first << " and " << second;
    EXPECT_EQ(pair.a.counters.retransmits, 0);
    EXPECT_EQ(pair.a.counters.path_failures, 0);
  }
}

TEST(Rails, AreNotGivenUpWhenThePeerComputesThroughItsLongestTicks) {
  TwoRails pair;
  Stream stream(pair);
  for (const Duration gap : {0ms, 11ms, 0ms, 20ms, 1ms}) {
    pair.b.poll_gap = gap;
    EXPECT_GT(stream.gigabits_over(gap == 0ms ? 10ms : 100ms), 0);
  }
  EXPECT_EQ(pair.a.counters.path_failures, 0);
  EXPECT_EQ(pair.a.counters.retransmits, 0);
}

TEST(Rails, OneLargeMessageUsesBothInProportion) {
  TwoRails pair(30, 10);
  ASSERT_TRUE(pair.transfers(32 << 20));
  const auto paths = paths_of(pair.a);
  EXPECT_NEAR(static_cast<double>(paths[0].data_packets) / static_cast<double>(paths[1].data_packets), 3,
              0.3);
}

TEST(Rails, OneThatWasCongestedGetsItsShareBackThoughTheOtherHasRoomForAll) {
  TwoRails pair;
  for (Host* host : {&pair.a, &pair.b}) host->nics[0].more_delay = 100us;
  Stream stream(pair, 64 << 10, 1);
  stream.gigabits_over(20ms);
  size_t count = 0;
  pair.network.filter = [&](const Departure& packet) {
    return packet.to.ip.ipv4() >> 16 != 0x0a01 || packet.bytes.size() < 1000 || ++count % 2 == 0;
  };
  stream.gigabits_over(100ms);
  pair.network.filter = nullptr;
  stream.gigabits_over(100ms);
  const auto before = paths_of(pair.a);
  stream.gigabits_over(100ms);
  const auto after = paths_of(pair.a);
  EXPECT_GT(4 * (after[1].data_packets - before[1].data_packets),
            after[0].data_packets - before[0].data_packets);
}

TEST(Rails, OfVeryDifferentLengthsCauseNoResend) {
  TwoRails pair(100, 100);
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  for (Host* host : {&pair.a, &pair.b}) host->nics[1].more_delay = 400us;
  Stream stream(pair, 4 << 20, 16);
  stream.gigabits_over(20ms);
  EXPECT_GT(stream.gigabits_over(10ms), 150);
  EXPECT_EQ(pair.a.counters.retransmits, 0);
}

TEST(Rails, SmallMessagesTakeTheNicOfTheRanksNumaNode) {
  core::Config config = kTwoRails;
  config.attachment.locators[0].flags = Locator::kFar;
  TwoRails pair(10, 10, config);
  pair.connect();
  pair.network.filter = [](const Departure& packet) { return packet.rail == 1; };
  for (int i = 0; i < 10; i++) ASSERT_TRUE(pair.transfers(100, 100us));
}

// Which rail is cut, whether from a to b, whether from b to a, and the size of the messages.
using Cut = std::tuple<int, bool, bool, size_t>;
class RailCut : public testing::TestWithParam<Cut> {};

TEST_P(RailCut, StallsForUnder10MillisecondsAndRejoinsByItself) {
  const auto [rail, forth, back, message] = GetParam();
  TwoRails pair(1, 1);
  Stream stream(pair, message, message > 1000 ? 8 : 1);
  const double before = (stream.gigabits_over(20ms), stream.gigabits_over(50ms));
  const Duration usual_gap = stream.stall_over(20ms);
  pair.network.filter = [&, cut = rail](const Departure& packet) {
    return packet.rail != cut || !(&packet.from == &pair.a ? forth : back);
  };
  EXPECT_LT(stream.stall_over(600ms), 10ms + usual_gap);
  EXPECT_GT(stream.gigabits_over(50ms), 0.45 * before);
  EXPECT_LE(pair.a.reports.size(), 1);
  if (forth && message > 1000) {
    EXPECT_THAT(pair.a.reports,
                ElementsAre(HasSubstr(fmt::format("nothing passes from 10.{0}.0.1 to 10.{0}.0.2", rail))));
    EXPECT_EQ(paths_of(pair.a)[rail].state, "silent");
  }
  pair.network.filter = nullptr;
  pair.network.run_for(300ms);
  EXPECT_GT(stream.gigabits_over(50ms), 0.9 * before);
  for (const core::PathStats& path : paths_of(pair.a)) EXPECT_EQ(path.state, "active");
}

INSTANTIATE_TEST_SUITE_P(Rails, RailCut,
                         testing::Values(Cut{0, true, true, 65536}, Cut{1, true, true, 65536},
                                         Cut{0, true, false, 65536}, Cut{1, true, false, 65536},
                                         Cut{0, false, true, 65536}, Cut{1, false, true, 65536},
                                         Cut{0, true, true, 8}, Cut{0, true, false, 8},
                                         Cut{0, false, true, 8}));

TEST(Rails, EachMayWorkInOnlyOneDirection) {
  TwoRails pair;
  pair.network.filter = [&](const Departure& packet) {
    return packet.rail == (&packet.from == &pair.a ? 1 : 0);
  };
  EXPECT_TRUE(pair.transfers(1 << 20, 100ms));
}

TEST(Rails, APeerIsLostOnlyWithItsLastPathAndAllAreNamed) {
  TwoRails pair;
  pair.network.filter = [](const Departure& packet) { return packet.rail == 1; };
  EXPECT_TRUE(pair.transfers(1 << 20, 20ms)) << "the first is dead from the start";
  pair.network.run_for(5min);
  EXPECT_EQ(pair.a.counters.peers_lost, 0);
  pair.network.filter = [](const Departure&) { return false; };
  pair.network.run_for(62s);
  EXPECT_TRUE(pair.a.has_reported("tried 10.0.0.1 to 10.0.0.2, 10.1.0.1 to 10.1.0.2"));
}

TEST(Rails, APeerThatPausesCostsNoPathAndNoResend) {
  TwoRails pair;
  Stream stream(pair);
  for (const Duration pause : {3ms, 30ms, 3000ms}) {
    pair.network.run_for(5ms);
    pair.b.stop();
    pair.network.run_for(pause);
    pair.b.resume();
  }
  pair.network.run_for(20ms);
  for (const Host* host : {&pair.a, &pair.b}) {
    EXPECT_EQ(host->counters.path_failures + host->counters.port_changes + host->counters.retransmits, 0);
    EXPECT_THAT(host->reports, ElementsAre());
  }
}

TEST(Rails, ARefusalCondemnsOnlyItsPath) {
  TwoRails pair;
  ASSERT_TRUE(pair.transfers(1 << 20));
  pair.b.stop();
  pair.a.send(pair.b, {});
  const auto refuse = [&](size_t rail) {
    pair.a.core.on_peer_error({PeerError::Kind::kRefused, pair.b.nics[rail].socket});
    pair.network.run_for(3s);
  };
  refuse(1);
  EXPECT_EQ(pair.a.counters.peers_lost, 0);
  refuse(0);
  EXPECT_TRUE(pair.a.has_reported("no longer listens"));
}

}  // namespace
}  // namespace sluice::sim
