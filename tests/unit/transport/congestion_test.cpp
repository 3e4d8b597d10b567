// The rules under "Congestion" in docs/design/protocol.md.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "stack/transport/congestion/pacer.hpp"
#include "stack/transport/congestion/swift.hpp"

namespace sluice::transport {
namespace {

constexpr uint32_t kPacket = 1000;

class Window : public testing::Test {
 protected:
  static constexpr Duration kLeast = 100us;
  static constexpr Duration kFirstTarget = 10us + 40us / 4 + 40'000ns / 16;

  // The whole window is acknowledged at once.
  struct Shown {
    Duration queue{};
    unsigned lost = 0;
    Duration ring_wait{};
    bool is_timed = false;
    bool is_marked = false;
    bool full = true;
    unsigned acked = 0;  // if not the window
  };

  Window() { start(); }
  void start(Duration least = kLeast) {
    swift = Swift(kPacket, number);
    trip = {};
    base = least;
    trip.add({least, least});
  }

  // By what factor the round changes the window.
  double after(const Shown& round) {
    const double before = packets();
    swift.on_sent(kPacket, round.full ? std::max<uint64_t>(swift.window(), kPacket) - kPacket : 0, now, trip);
    if (round.full) swift.on_limited();
    for (unsigned i = 0; i < round.lost; i++) swift.on_lost(number);
    const RoundTripSample sample{base + round.queue + round.ring_wait, base + round.queue, round.ring_wait,
                                 round.is_timed ? 0ns : round.ring_wait};
    now += sample.total;
    const auto acked = round.acked > 0 ? round.acked : static_cast<unsigned>(std::ceil(before));
    outcome = swift.on_ack({now, number, number + 10, acked, kPacket, sample, round.is_marked, now}, trip);
    number += 10;
    return packets() / before;
  }
  // Without the growth that comes with each ack.
  double first(Shown round) {
    start();
    for (int i = 0; i < 8; i++) trip.add({base + 1ms, base + 1ms});
    return after(round);
  }
  void grow_to(double wanted) {
    while (packets() < wanted) after({});
  }
  // Returns how many rounds pass until a drain begins.
  int rounds_to_drain(const Shown& round) {
    int rounds = 0;
    for (outcome = {}; !outcome.began_drain && rounds < 100'000; rounds++) after(round);
    return rounds;
  }
  int rounds_of_drain(const Shown& round) {
    int rounds = 1;
    while (after(round) <= 1) rounds++;
    return rounds;
  }
  double packets() const { return static_cast<double>(swift.window()) / kPacket; }
  static double one_step(double from) { return 1 + std::max(std::sqrt(from), 1.0) / 8 / from; }

  RoundTrip trip;
  Duration base{};
  Swift swift{kPacket, 0};
  uint64_t number = 0;
  Time now = 10s;
  AckOutcome outcome;
};

TEST_F(Window, StartsAt16PacketsAndDoublesUpTo96MiB) {
  EXPECT_EQ(packets(), 16);
  EXPECT_NEAR(after({}), 2 * one_step(32), 0.001);
  for (int i = 0; i < 30; i++) after({});
  EXPECT_EQ(swift.window(), 96 << 20);
}

TEST_F(Window, GrowsByAnEighthOfItsRootAfterACutAndDoublesAgainAfter16CalmRounds) {
  EXPECT_EQ(first({.queue = 1ms}), 0.5);
  for (int i = 0; i < 100; i++) trip.add({base, base});
  EXPECT_NEAR(after({}), one_step(8), 0.001);
  for (int i = 0; i < 13; i++) after({});
  EXPECT_NEAR(after({}), 1.5, 0.06);
  after({});
  EXPECT_GT(after({}), 2);
}

TEST_F(Window, GrowsSlowlyOnceAQueueShows) { EXPECT_NEAR(first({}), one_step(16), 0.001); }

TEST_F(Window, StaysAfterARoundInWhichItWasNotFull) {
  EXPECT_EQ(after({.full = false}), 1);
  EXPECT_EQ(after({.queue = 1ms, .lost = 50, .full = false}), 1);
}

TEST_F(Window, IsCutInProportionToTheDelayAboveTheTarget) {
  EXPECT_GT(first({.queue = kFirstTarget - 1ns}), 1);
  EXPECT_NEAR(first({.queue = 100us}), 1 - 0.8 * (100 - 22.5) / 200, 0.001);
  EXPECT_TRUE(outcome.window_was_cut);
  EXPECT_EQ(after({.queue = 100us}), 1) << "that round still shows the old window";
}

TEST_F(Window, IsCutByLossBehindAQueueToWhatWasDeliveredWithoutIt) {
  EXPECT_GT(first({.queue = 10us, .lost = 1, .acked = 99}), 1) << "a stray loss";
  start(10ms);
  for (int i = 0; i < 99; i++) trip.add({20ms, 20ms});
  EXPECT_NEAR(after({.queue = 2ms, .lost = 1, .acked = 99}), 0.99 * 10 / 12, 0.005);
  EXPECT_NEAR(first({.lost = 1, .ring_wait = 1ms, .acked = 99}), 0.99 * 0.7, 0.001) << "no usable sample";
  EXPECT_NEAR(first({.lost = 1, .ring_wait = 1ms, .is_timed = true, .acked = 99}), 0.99 * 0.95, 0.001);
}

TEST_F(Window, IsCutByALossRateAboveFourPercent) {
  EXPECT_GT(first({.lost = 39, .acked = 961}), 1);
  EXPECT_NEAR(first({.lost = 41, .acked = 959}), 0.95 * 0.959, 0.001);
  EXPECT_GT(first({.lost = 1, .acked = 1}), 1) << "too few packets to tell a rate";
}

TEST_F(Window, IsNotCutAgainForWhatWasSentBeforeTheCut) {
  first({.lost = 500, .acked = 500});
  swift.on_lost(number - 1);
  EXPECT_GT(after({}), 1);
}

TEST_F(Window, IsCutByHalfTheShareOfMarksAndThenGrowsSlowlyForLong) {
  EXPECT_NEAR(first({.is_marked = true}), 0.9, 0.001) << "there is hardly a queue to remove";
  EXPECT_NEAR(first({.queue = base / 8, .is_marked = true}), 1 - 0.25 / 2 + 1.0 / 8 / 16, 0.001);
  for (int i = 0; i < 100; i++) trip.add({base, base});
  for (int i = 0; i < 48; i++) ASSERT_LT(after({}), 1.04);
}

TEST_F(Window, ThePausesOfAWindowBelowAPacketAreNoIdleness) {
  for (int i = 0; i < 100 && packets() > 0.07; i++) after({.queue = base, .lost = 10, .acked = 1});
  for (int i = 0; i < 300; i++) {
    swift.on_limited();
    if (packets() < 1) now += scaled(base, 1 / packets());
    after({});
  }
  EXPECT_GT(packets(), 16);
}

TEST_F(Window, IgnoresASampleWithLongRingWaitsUnlessItShowsAQueueAnyway) {
  EXPECT_GT(after({.ring_wait = 1ms, .is_timed = true}), 2);
  start();
  EXPECT_NEAR(after({.ring_wait = 1ms}), one_step(16), 0.001);
  EXPECT_EQ(first({.queue = 1ms, .ring_wait = 1ms}), 0.5);
}

TEST_F(Window, DrainsWhenCutsDoNotHelpAndThenTakesTheDelayForForeign) {
  grow_to(500);
  for (int i = 0; i < 99; i++) trip.add({base + 1ms, base + 1ms});
  const double before = packets();
  EXPECT_EQ(rounds_to_drain({.queue = 1ms}), 3);
  EXPECT_NEAR(packets(), before / 16, 0.01);
  EXPECT_EQ(rounds_of_drain({.queue = 1ms}), 16);
  EXPECT_NEAR(packets(), before, 0.01);
  EXPECT_GT(after({.queue = 2ms}), 1) << "it may queue as much again";
  EXPECT_LT(after({.queue = 2100us}), 1);
}

TEST_F(Window, ADrainThatEmptiesTheQueueEndsAtOnceAndChangesNothing) {
  first({.queue = 1ms});
  rounds_to_drain({.queue = 1ms});
  EXPECT_EQ(rounds_of_drain({}), 1);
  EXPECT_EQ(packets(), 8);
  EXPECT_LT(after({.queue = 1ms}), 1);
}

TEST_F(Window, GoesOnCuttingWhileThatHelpsDownToASixteenthOfAPacket) {
  Duration queue = 10s;
  for (first({.queue = queue}); packets() > 0.063;) {
    ASSERT_FALSE(outcome.began_drain);
    if (outcome.window_was_cut) queue /= 2;
    now = 10s;  // so that no check of the base falls due
    after({.queue = queue});
  }
  EXPECT_EQ(swift.window(), kPacket / 16);
}

TEST_F(Window, ChecksForeignDelaySoonAndThenEverMoreRarely) {
  first({.queue = 1ms});
  rounds_to_drain({.queue = 1ms});
  rounds_of_drain({.queue = 1ms});
  for (const int rounds : {5, 10, 20, 40, 80, 80}) {
    EXPECT_EQ(rounds_to_drain({.queue = 1ms}), rounds + 1);
    EXPECT_EQ(rounds_of_drain({.queue = 1ms}), 1);
  }
}

TEST_F(Window, TakesALeastRoundTripThatWasNotSeenForASecondToBeOutOfDate) {
  first({});
  const Time start = now;
  while (outcome.least_round_trip == 0ns && now < start + 5s) after({.queue = 8us});
  EXPECT_EQ(outcome.least_round_trip, kLeast + 8us);
  EXPECT_GT(now, start + 1s);
}

TEST_F(Window, LosesItsQueueAtAPauseAndHalvesEachTenMilliseconds) {
  const auto after_pause = [&](Duration pause) {
    swift.on_sent(kPacket, 0, now += pause, trip);
    return packets();
  };
  grow_to(1000);
  for (int i = 0; i < 2; i++) trip.add({base + 50us, base + 50us});
  after({.queue = 10us});
  const double before = packets();
  EXPECT_EQ(after_pause(300us), before);
  EXPECT_NEAR(after_pause(200us), before * 100 / 110, before / 100);
  const double pipe = packets();
  EXPECT_NEAR(after_pause(20ms), pipe / 4, 1);
  EXPECT_EQ(after_pause(1s), 48);
}

TEST_F(Window, RestartsLowerAfterARestartThatLostPackets) {
  first({.queue = 1ms, .lost = 8, .acked = 8});
  const double limit = 16 * 0.7 * 0.5 / 2 * 1.125;
  for (int i = 0; i < 100; i++) trip.add({base, base});
  grow_to(100);
  swift.on_sent(kPacket, 0, now += 1ms, trip);
  EXPECT_NEAR(packets(), limit, 0.01);
}

TEST(ForeignDelay, AllowsThreeTimesWhatAcksAreBunchedByInRoundAfterRound) {
  ForeignDelay foreign;
  Time now = 1s;
  const auto round = [&](unsigned bunched) {
    now += 1ms;
    foreign.on_ack(now, bunched, now - 300us, now - 200us);
    foreign.on_round(200us, 100);
    return foreign.noise();
  };
  for (int i = 0; i < 20; i++) ASSERT_EQ(round(12), 0ns);
  EXPECT_EQ(round(13), 0ns);
  EXPECT_EQ(round(13), 150us);
  EXPECT_EQ(foreign.allowance(250us), 150us);
  EXPECT_EQ(foreign.allowance(1250us), 1150us);
}

class Pacing : public testing::Test {
 protected:
  // Sends whenever it may, but no more often than `tick`. Returns the packets of each burst.
  std::vector<int> bursts(uint64_t window, Duration round_trip, Duration time, Duration tick = {}) {
    RoundTrip trip;
    trip.add({round_trip, round_trip});
    Pacer pacer;
    std::vector<int> sizes;
    for (Time now = 1s; now < 1s + time; now = std::max(pacer.deadline(), now + tick)) {
      for (sizes.push_back(0); pacer.allows(now); sizes.back()++) pacer.on_sent(kPacket, now, window, trip);
      pacer.on_held(now);
    }
    return sizes;
  }
  static int sum(const std::vector<int>& sizes) { return std::accumulate(sizes.begin(), sizes.end(), 0); }
};

TEST_F(Pacing, SpreadsAWindowOverItsRoundTripInBatches) {
  const std::vector<int> sizes = bursts(1000 * kPacket, 10ms, 100ms);
  EXPECT_NEAR(sum(sizes), 11'000, 200);
  EXPECT_NEAR(sizes[5], 74, 1);
  EXPECT_EQ(bursts(16 * kPacket, 10ms, 100ms)[5], 16);
}

TEST_F(Pacing, LetsAWholeWindowGoOnAShortPath) { EXPECT_GE(bursts(200 * kPacket, 20us, 1ms)[5], 200); }

TEST_F(Pacing, MakesUpForASenderThatIsPolledOnceAMillisecond) {
  EXPECT_GT(sum(bursts(10'000 * kPacket, 10ms, 100ms, 1ms)), 100'000);
}

TEST_F(Pacing, TurnsASmallWindowIntoPauses) {
  EXPECT_NEAR(sum(bursts(kPacket / 4, 10us, 40ms)), 1000, 50);
  EXPECT_NEAR(sum(bursts(3 * kPacket, 30us, 10ms)), 1000, 50);
}

}  // namespace
}  // namespace sluice::transport
