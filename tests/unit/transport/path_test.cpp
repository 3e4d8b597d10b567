// The rules under "Congestion" and "Path MTU" in docs/design/protocol.md.
#include "stack/transport/path/path.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace sluice::transport {
namespace {

using Sizes = std::vector<uint32_t>;

TEST(RoundTrip, StartsAtTheFirstSampleAndMovesByAnEighth) {
  RoundTrip trip;
  trip.add({100us, 100us});
  EXPECT_EQ(trip.smoothed(), 100us);
  trip.add({900us, 180us, 720us});
  EXPECT_EQ(trip.smoothed(), 110us);
  EXPECT_EQ(trip.minimum(), 100us);
  EXPECT_EQ(trip.host_delay(), 400us / 8) << "a ring wait counts for 400 us at most";
  trip.add({100us, 20us, 10us});
  EXPECT_EQ(trip.host_delay(), 45us);
  EXPECT_EQ(trip.smoothed(), 110us - 10'000ns / 8) << "no sample counts as less than the least round trip";
}

TEST(RoundTrip, RecoversAtOnceFromAVerySlowFirstAnswer) {
  RoundTrip trip;
  trip.add({30s, 30s});
  EXPECT_EQ(trip.smoothed(), 1s);
  trip.add({10us, 10us});
  EXPECT_EQ(trip.smoothed(), 80us);
}

class MtuSearch : public testing::Test {
 protected:
  // The probes that a busy link sends now, on a path that takes packets up to `limit`.
  Sizes search(uint32_t limit) {
    Sizes probes;
    while (mtu.on_full_packet(), mtu.wants_probe(now) && probes.size() < 100) {
      const uint32_t size = probes.emplace_back(mtu.start_probe());
      size <= limit ? mtu.on_probe_acked(size, now) : mtu.on_probe_lost(size, now);
    }
    return probes;
  }
  // Whether one of so many round trips, which each lose a packet of this size, shows a black hole.
  bool lose(uint32_t size, int round_trips) {
    bool found = false;
    for (int i = 0; i < round_trips; i++, number += 10) found |= mtu.on_data_lost(size, number, number + 10);
    return found;
  }

  PathMtu mtu{8972};
  Time now = 1s;
  uint64_t number = 0;
};

TEST_F(MtuSearch, OnlyALinkThatFillsItsPacketsProbesAndOneAtATime) {
  EXPECT_EQ(mtu.packet_size(), 1472);
  EXPECT_FALSE(mtu.wants_probe(now));
  mtu.on_full_packet();
  mtu.on_probe_lost(mtu.start_probe(), now);
  EXPECT_FALSE(mtu.wants_probe(now));
  mtu.on_full_packet();
  EXPECT_TRUE(mtu.wants_probe(now));
  mtu.start_probe();
  mtu.on_full_packet();
  EXPECT_FALSE(mtu.wants_probe(now));
}

TEST_F(MtuSearch, AWidePathTakesOneProbeAndASmallInterfaceNone) {
  EXPECT_EQ(search(8972), Sizes{8972});
  EXPECT_EQ(mtu.packet_size(), 8972);
  now += 1h;
  EXPECT_EQ(search(8972), Sizes{});
  mtu = PathMtu(1000);
  EXPECT_EQ(search(8972), Sizes{});
  EXPECT_EQ(mtu.packet_size(), 1000);
}

TEST_F(MtuSearch, FindsTheLimitToWithin16BytesAndGivesEachSizeFiveTries) {
  for (uint32_t limit = 1472; limit < 8972; limit += 97) {
    mtu = PathMtu(8972);
    const Sizes probes = search(limit);
    ASSERT_LE(mtu.packet_size(), limit);
    ASSERT_GT(mtu.packet_size() + 16, limit);
    for (const uint32_t size : probes) ASSERT_EQ(std::ranges::count(probes, size), size <= limit ? 1 : 5);
  }
  mtu = PathMtu(1472 + 16);
  EXPECT_EQ(search(1472), Sizes(5, 1472 + 16));
}

TEST_F(MtuSearch, StrayLossesOfSmallerProbesDoNotCountAgainstTheNext) {
  for (int i = 0; i < 5; i++) mtu.on_probe_lost(mtu.start_probe(), now);
  for (int i = 0; i < 4; i++) mtu.on_probe_lost(mtu.start_probe(), now);
  mtu.on_probe_acked(mtu.start_probe(), now);
  const uint32_t next = mtu.start_probe();
  mtu.on_probe_lost(next, now);
  EXPECT_EQ(mtu.start_probe(), next);
}

TEST_F(MtuSearch, StartsAgainFromTheTopAfterAPauseThatDoublesUpToTenMinutes) {
  search(1472);
  for (const int seconds : {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600}) {
    now += seconds * 1s - 1ns;
    ASSERT_EQ(search(1472), Sizes{});
    now += 1ns;
    ASSERT_EQ(search(1472).at(0), 8972);
  }
}

TEST_F(MtuSearch, FiveRoundTripsThatLoseLargePacketsShowABlackHole) {
  search(8972);
  for (const auto& [lost, fallback] : {std::pair(8972, 1472), std::pair(1472, 548)}) {
    EXPECT_FALSE(lose(lost, 4));
    mtu.on_data_acked(lost - 1);
    EXPECT_TRUE(lose(lost, 1));
    EXPECT_EQ(mtu.packet_size(), fallback);
  }
}

TEST_F(MtuSearch, TheFallbackIsBelowTheSmallestPacketThatWasLost) {
  search(8972);
  lose(1400, 1);
  mtu.on_data_acked(1400);
  EXPECT_TRUE(lose(8972, 5));
  EXPECT_EQ(mtu.packet_size(), 1472) << "1,400 bytes passed since";
  search(8972);
  lose(1400, 1);
  EXPECT_TRUE(lose(8972, 4));
  EXPECT_EQ(mtu.packet_size(), 548);
}

TEST_F(MtuSearch, OtherLossesShowNoBlackHole) {
  EXPECT_FALSE(lose(548, 9)) << "every path carries these";
  EXPECT_FALSE(lose(8972, 9)) << "these are from before a fallback";
  for (int i = 0; i < 9; i++) EXPECT_FALSE(mtu.on_data_lost(1472, number + i, number + 10)) << "one burst";
  number += 10;
  EXPECT_FALSE(lose(1472, 3));
  mtu.on_data_acked(1472);
  EXPECT_FALSE(lose(1472, 4)) << "a large packet passed in between";
}

TEST_F(MtuSearch, StartsAfreshAfterABlackHoleAndTriesEthernetsSizeSecond) {
  search(1472);
  now += 1s;
  for (int i = 0; i < 5; i++) mtu.on_probe_lost(mtu.start_probe(), now);
  search(1472);
  ASSERT_TRUE(lose(1472, 5));
  const Sizes probes = search(1472);
  EXPECT_EQ(probes.at(0), 8972);
  EXPECT_EQ(probes.at(5), 1472);
  EXPECT_EQ(std::ranges::count(probes, 1472), 1);
  now += 1s;
  mtu.on_full_packet();
  EXPECT_TRUE(mtu.wants_probe(now));

  for (int i = 0; i < 5; i++) mtu.on_probe_lost(mtu.start_probe(), now);
  ASSERT_TRUE(lose(1472, 5));
  EXPECT_EQ(search(1000).at(0), 8972) << "also in the middle of a search";
  EXPECT_NEAR(mtu.packet_size(), 1000 - 8, 8);
}

class Window : public testing::Test {
 protected:
  static constexpr uint32_t kPacket = 1000;
  static constexpr Duration kLeast = 100us;
  static constexpr Duration kFirstTarget = 25us + 200us / 4;

  struct Round {
    Duration queue{};
    unsigned lost = 0;
    Duration ring_wait{};
    unsigned acked = 100;
    bool full = true;
  };

  Window() { trip.add({kLeast, kLeast}); }

  AckOutcome ack(uint64_t newest, const Round& round) {
    const RoundTripSample sample{kLeast + round.queue + round.ring_wait, kLeast + round.queue,
                                 round.ring_wait};
    return swift.on_ack({now, newest, newest + 10, round.acked, kPacket, sample}, trip);
  }
  // By what factor the round changes the window.
  double after(const Round& round) {
    const double before = packets();
    if (round.full) swift.on_limited();
    for (unsigned i = 0; i < round.lost; i++) swift.on_lost();
    outcome = ack(std::exchange(number, number + 10), round);
    EXPECT_EQ(outcome.window_was_cut && before > 0.07, packets() < before);
    return packets() / before;
  }
  double first(const Round& round) {
    swift = Swift(kPacket, number);
    return after(round);
  }
  double packets() const { return static_cast<double>(swift.window()) / kPacket; }

  RoundTrip trip;
  Swift swift{kPacket, 0};
  uint64_t number = 0;
  Time now = 10s;
  AckOutcome outcome;
};

TEST_F(Window, StartsAt16PacketsAndGrowsByHalfUpTo2MiB) {
  EXPECT_EQ(packets(), 16);
  EXPECT_EQ(after({}), 1.5);
  for (int i = 0; i < 20; i++) after({});
  EXPECT_EQ(swift.window(), 2 << 20);
}

TEST_F(Window, GrowsByAnEighthOfItsRootAfterTheFirstCut) {
  EXPECT_EQ(after({.queue = 1s}), 0.5);
  after({});
  EXPECT_NEAR(packets(), 8 + std::sqrt(8) / 8, 0.002);
}

TEST_F(Window, StaysAfterARoundInWhichItWasNotFull) {
  EXPECT_EQ(after({.full = false}), 1);
  EXPECT_EQ(after({.queue = 1s, .lost = 50, .full = false}), 1);
}

TEST_F(Window, MovesOnceARoundTripByItsSmallestSample) {
  after({.full = false});
  swift.on_limited();
  ack(number - 2, {.queue = 1s});
  ack(number - 1, {});
  EXPECT_EQ(packets(), 16);
  EXPECT_EQ(after({.queue = 1s}), 1.5);
}

TEST_F(Window, IsCutInProportionToTheDelayAboveTheTarget) {
  EXPECT_EQ(first({.queue = kFirstTarget}), 1.5);
  EXPECT_NEAR(first({.queue = kFirstTarget + 25us}), 1 - 0.8 * 25 / 200, 0.001);
}

TEST_F(Window, TheTargetFollowsTheWindowAndTheUsualRingWait) {
  trip.add({kLeast, kLeast, 8 * 30us});
  for (const Duration excess : {-1us, 1us}) {
    first({});
    const auto target = std::chrono::duration_cast<Duration>(25us + 200us / std::sqrt(24) + 30us);
    EXPECT_EQ(after({.queue = target + excess}) < 1, excess > 0us);
  }
}

TEST_F(Window, IsCutToSevenTenthsByALossBehindAQueueOrWithNoUsableSample) {
  EXPECT_EQ(first({.queue = kLeast / 2 + 2us, .lost = 1}), 1.5) << "a stray loss";
  EXPECT_NEAR(first({.queue = kLeast / 2 + 3us, .lost = 1}), 0.7, 0.001);
  EXPECT_NEAR(first({.lost = 1, .ring_wait = 1ms}), 0.7, 0.001);
}

TEST_F(Window, IsCutByALossRateAboveFourPercent) {
  EXPECT_EQ(first({.lost = 39, .acked = 961}), 1.5);
  EXPECT_NEAR(first({.lost = 41, .acked = 959}), 0.7, 0.001);
  first({});
  for (int i = 0; i < 50; i++) ASSERT_GE(after({.lost = 3, .acked = 97}), 1);
  EXPECT_EQ(first({.lost = 1, .acked = 1}), 1.5) << "too few packets to tell a rate";
}

TEST_F(Window, IgnoresASampleWithLongRingWaitsUnlessItShowsAQueueAnyway) {
  const double without_a_sample = (16 + 4.0 / 8) / 16;
  EXPECT_EQ(first({.ring_wait = kFirstTarget}), 1.5);
  EXPECT_EQ(first({.queue = kFirstTarget, .ring_wait = kFirstTarget + 1ns}), without_a_sample);
  EXPECT_EQ(first({.queue = 1ms, .ring_wait = 1ms}), 0.5);
}

TEST_F(Window, IsNotCutTwiceForOneQueueUnlessItIsTiny) {
  for (const double expected : {8.0, 8.0, 4.0, 4.0, 2.0, 1.0, 0.5, 0.25, 0.125, 0.062, 0.062}) {
    after({.queue = 1s});
    EXPECT_EQ(packets(), expected);
  }
}

TEST_F(Window, BelowOnePacketBecomesAPause) {
  while (packets() > 1) after({.queue = 1s});
  swift.on_sent(kPacket, now, trip);
  EXPECT_LT(swift.paced_until(), now);
  while (packets() > 0.25) after({.queue = 1s});
  swift.on_sent(kPacket, now, trip);
  EXPECT_EQ(swift.paced_until(), now + 4 * kLeast);
}

TEST_F(Window, ASecondAtItsSmallestShowsThatTheRouteIsLonger) {
  for (int i = 0; i < 10; i++, now += 1s) {
    after({.queue = 1s});
    EXPECT_FALSE(outcome.route_is_longer);
  }
  after({.queue = 1s});
  EXPECT_FALSE(outcome.route_is_longer);
  now += 1ns;
  after({.queue = 1s});
  EXPECT_TRUE(outcome.route_is_longer);
}

class OnePath : public testing::Test {
 protected:
  void end_a_round_with_a_long_queue() {
    path.on_limited(now);
    path.on_sample({10ms, 10ms});
    path.on_ack({now, 0, 0, 1, path.packet_size(), {10ms, 10ms}}, counters);
  }

  Path path{{}, 8972, 0};
  Counters counters;
  Time now = 10s;
};

TEST_F(OnePath, CountsCutsAndLearnsThatTheRouteIsLonger) {
  path.on_sample({10us, 10us});
  end_a_round_with_a_long_queue();
  EXPECT_EQ(counters.window_cuts, 1);
  for (int i = 0; i < 12; i++) end_a_round_with_a_long_queue();
  EXPECT_EQ(path.round_trip().minimum(), 10us);
  now += 2s;
  end_a_round_with_a_long_queue();
  EXPECT_GT(path.round_trip().minimum(), 5ms);
}

TEST_F(OnePath, HasATimerOnlyWhileDataWaitsForThePacing) {
  path.on_sample({10us, 10us});
  EXPECT_TRUE(path.allows_data(16 * 1472 - 1, now));
  EXPECT_FALSE(path.allows_data(16 * 1472, now));
  while (path.window() >= 1472) end_a_round_with_a_long_queue();
  path.on_data_sent(1472, now);
  EXPECT_FALSE(path.allows_data(0, now));
  EXPECT_EQ(path.pacing_deadline(), kNever);
  path.on_limited(now);
  const Time end = path.pacing_deadline();
  ASSERT_LT(end, now + 1s);
  path.on_timer(end - 1ns);
  EXPECT_EQ(path.pacing_deadline(), end);
  path.on_timer(end);
  EXPECT_EQ(path.pacing_deadline(), kNever);
  EXPECT_TRUE(path.allows_data(0, end));
  path.on_limited(end);
  EXPECT_EQ(path.pacing_deadline(), kNever);
}

TEST_F(OnePath, LearnsItsMtuFromProbesAndDataAlone) {
  path.on_data_sent(1471, now);
  EXPECT_FALSE(path.wants_mtu_probe(now));
  path.on_data_sent(1472, now);
  EXPECT_TRUE(path.wants_mtu_probe(now));
  const SentPacket probe{.size = path.start_mtu_probe(), .is_mtu_probe = true};
  path.on_data_sent(1472, now);
  path.on_lost({.size = 56}, 0, now, counters);
  EXPECT_FALSE(path.wants_mtu_probe(now));
  path.on_lost(probe, 0, now, counters);
  EXPECT_TRUE(path.wants_mtu_probe(now));
  path.on_acked(probe, now);
  EXPECT_EQ(path.packet_size(), 8972);

  const SentPacket data{.size = 8972, .type = wire::PacketType::kBulk};
  for (int i = 0; i < 9; i++) {
    if (i == 4) path.on_acked(data, now);
    EXPECT_EQ(path.packet_size(), 8972);
    path.on_lost(data, 0, now, counters);
  }
  EXPECT_EQ(path.packet_size(), 1472);
  EXPECT_EQ(counters.mtu_black_holes, 1);
}

}  // namespace
}  // namespace sluice::transport
