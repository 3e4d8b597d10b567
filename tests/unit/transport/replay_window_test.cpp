#include "stack/transport/replay_window.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace sluice::transport {
namespace {

TEST(ReplayWindow, NeverTakesANumberTwiceAndTakesAllRecentOnes) {
  std::mt19937_64 random(4);
  ReplayWindow window(10'000);
  std::set<uint64_t> seen;
  for (int step = 0; step < 100'000; step++) {
    const uint64_t number =
        window.end() + (step % 500 == 0 ? random() % 5000 : 20 - random() % (step % 2 ? 60 : 3000));
    const bool recent = number + 2048 >= window.end();
    if (seen.contains(number) || recent) {
      ASSERT_EQ(window.is_fresh(number), !seen.contains(number)) << number;
    }
    if (!window.is_fresh(number)) continue;
    window.insert(number);
    seen.insert(number);
    const uint64_t first = window.end() - random() % 1500;
    const uint64_t bit = random() % 64;
    ASSERT_EQ(window.word_at(first) >> bit & 1, seen.contains(first + bit));
  }
}

TEST(ReplayWindow, RefusesWhatIsTooOldToTellAndReportsNothingOfIt) {
  ReplayWindow window(0);
  window.insert(0);
  window.insert(2100);
  EXPECT_TRUE(window.is_fresh(53));
  EXPECT_FALSE(window.is_fresh(52));
  EXPECT_EQ(window.word_at(0), 0);
  EXPECT_EQ(window.first_missing_from(1), 1);
  EXPECT_EQ(window.first_missing_from(2100), 2101);
}

TEST(ReplayWindow, KeepsAnAwaitedGapForFarLongerButNotForEver) {
  ReplayWindow window(0);
  for (uint64_t number = 1; number < ReplayWindow::kMostWidth; number++) {
    if (number != 70'000) window.insert(number, 0);
  }
  EXPECT_TRUE(window.is_fresh(0));
  EXPECT_EQ(window.first_missing_from(1), 70'000);
  window.insert(window.end(), 0);
  EXPECT_FALSE(window.is_fresh(0));
  EXPECT_EQ(window.first_missing_from(0), 0) << "it must not pass for one that arrived";
}

}  // namespace
}  // namespace sluice::transport
