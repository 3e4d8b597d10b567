#include "stack/nic/crowding.hpp"

#include <gtest/gtest.h>

namespace sluice::nic {
namespace {

constexpr Duration kSlice = 3ms;

class Crowd : public testing::Test {
 protected:
  // Yields once, and then naps for as long as it is told to.
  Duration naps_after_yield_of(Duration away) {
    crowding.on_yield(now, now + away);
    const Time back = now += away;
    while (crowding.is_crowded(now)) now += 1ms;
    return now - back;
  }

  Crowding crowding;
  Time now = Time{} + 5s;
};

TEST_F(Crowd, RanksThatWaitAreNone) { EXPECT_EQ(naps_after_yield_of(40us), 0ms); }

TEST_F(Crowd, OneThatStaysIsGivenEverFewerSlices) {
  for (const Duration naps : {10ms, 20ms, 40ms, 80ms, 160ms, 320ms, 640ms, 1000ms, 1000ms}) {
    EXPECT_EQ(naps_after_yield_of(kSlice), naps);
    EXPECT_EQ(naps_after_yield_of(2us), 0ms) << "the kernel does not hand over at every yield";
  }
}

TEST_F(Crowd, StallsNowAndThenDoNotAddUp) {
  for (int stall = 0; stall < 5; stall++, now += 50ms) EXPECT_EQ(naps_after_yield_of(kSlice), 10ms);
}

}  // namespace
}  // namespace sluice::nic
