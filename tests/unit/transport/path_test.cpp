// The rules under "Path MTU" in docs/design/protocol.md.
#include "stack/transport/path/path.hpp"

#include <gtest/gtest.h>

#include "stack/transport/path/path_set.hpp"

namespace sluice::transport {
namespace {

using Sizes = std::vector<uint32_t>;

TEST(RoundTrip, StartsAtTheFirstSampleAndMovesByAnEighth) {
  RoundTrip trip;
  trip.add({100us, 100us});
  EXPECT_EQ(trip.smoothed(), 100us);
  trip.add({900us, 180us, 720us, 720us});
  EXPECT_EQ(trip.smoothed(), 110us);
  EXPECT_EQ(trip.minimum(), 100us);
  EXPECT_EQ(trip.host_delay(), 400us / 8) << "a ring wait counts for 400 us at most";
  trip.add({100us, 20us, 10us, 10us});
  EXPECT_EQ(trip.host_delay(), 45us);
  EXPECT_EQ(trip.smoothed(), 110us - 10'000ns / 8) << "no sample counts as less than the least round trip";
}

TEST(RoundTrip, LeavesAWaitThatTimestampsConfirmOutOfTheLeast) {
  RoundTrip trip;
  trip.add({900us, 100us, 800us, 300us});
  EXPECT_EQ(trip.minimum(), 400us);
}

TEST(PipeMeter, HoldsTheMostThatCrossedInARoundTripAndLetsItFade) {
  PipeMeter meter;
  meter.begin_round(100us);
  for (int i = 0; i < 2; i++) meter.add(800);
  EXPECT_EQ(meter.bytes(), 1600);
  EXPECT_FALSE(meter.is_round_over(99us));
  EXPECT_TRUE(meter.is_round_over(100us));
  meter.begin_round(200us);
  meter.add(800);
  EXPECT_EQ(meter.bytes(), 1500);
}

TEST(EcnUse, RestsAfterASilenceForATimeThatDoublesUpTo64Seconds) {
  EcnUse ecn;
  Time now = 10s;
  for (const Duration rest : {1s, 2s, 4s, 8s, 16s, 32s, 64s, 64s}) {
    ecn.on_silence(now);
    ecn.on_silence(now + 1ms);
    ecn.on_timer(now + rest - 1ns);
    EXPECT_FALSE(ecn.is_on());
    ecn.on_timer(now += rest);
    EXPECT_TRUE(ecn.is_on());
  }
  ecn.set_peer_has_suspended(true);
  EXPECT_FALSE(ecn.is_on() || ecn.is_suspended());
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

class OnePath : public testing::Test {
 protected:
  void end_a_round_with_a_long_queue() {
    while (path.in_flight() <= path.window()) path.on_data_sent(1472, now);
    path.on_limited(now);
    path.on_sample({10ms, 10ms}, 0, false, now);
    path.on_ack({now, 0, 0, 1, path.packet_size(), {10ms, 10ms}, false, now}, counters);
  }

  Path path{PathMtu(8972), 0};
  Counters counters;
  Time now = 10s;
};

TEST_F(OnePath, CountsCutsAndDrains) {
  path.on_sample({10us, 10us}, 0, false, now);
  end_a_round_with_a_long_queue();
  EXPECT_EQ(counters.window_cuts, 1);
  for (int i = 0; i < 2; i++) end_a_round_with_a_long_queue();
  EXPECT_EQ(counters.window_cuts, 1);
  EXPECT_EQ(counters.window_drains, 1);
}

TEST_F(OnePath, HasATimerOnlyWhileDataWaitsForThePacing) {
  path.on_sample({10us, 10us}, 0, false, now);
  path.on_sample({10ms, 10ms}, 0, false, now);
  while (path.allows_data(now)) path.on_data_sent(1472, now);
  EXPECT_EQ(path.in_flight(), 16 * 1472);
  while (path.in_flight() > 0) path.on_acked({.size = 1472, .type = wire::PacketType::kBulk}, now);
  EXPECT_FALSE(path.allows_data(now));
  EXPECT_EQ(path.pacing_deadline(), kNever);
  path.on_limited(now);
  const Time end = path.pacing_deadline();
  ASSERT_LT(end, now + 1s);
  path.on_timer(end - 1ns);
  EXPECT_EQ(path.pacing_deadline(), end);
  path.on_timer(end);
  EXPECT_EQ(path.pacing_deadline(), kNever);
  EXPECT_TRUE(path.allows_data(end));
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
