#include <gtest/gtest.h>

#include <random>
#include <span>

#include "stack/transport/send_lane.hpp"

namespace sluice::transport {
namespace {

TEST(Coverage, TracksBytesAsABitmapWould) {
  std::mt19937_64 random(3);
  Coverage coverage(0);
  std::vector<char> model(200'000);
  for (uint64_t contiguous_end = 0; contiguous_end < model.size() - 1000;) {
    const uint64_t begin = std::max<uint64_t>(contiguous_end + random() % 300, 20) - 20;
    const std::span bytes = std::span(model).subspan(begin, 1 + random() % 30);
    ASSERT_EQ(coverage.add({begin, begin + bytes.size()}), std::count(bytes.begin(), bytes.end(), 0) > 0);
    std::fill(bytes.begin(), bytes.end(), 1);
    while (model[contiguous_end]) contiguous_end++;
    ASSERT_EQ(coverage.contiguous_end(), contiguous_end);
  }
}

TEST(RangeSet, JoinsRangesThatTouch) {
  RangeSet set;
  for (const Range range : {Range{20, 30}, {30, 40}, {10, 20}, {41, 50}}) EXPECT_TRUE(set.add(range));
  EXPECT_FALSE(set.add({10, 40}));
  EXPECT_EQ(set.front(), (Range{10, 40}));
  set.remove_below(15);
  EXPECT_EQ(set.front(), (Range{15, 40}));
  set.remove_below(40);
  EXPECT_EQ(set.front(), (Range{41, 50}));
}

TEST(SendLane, CutsLostBytesAnewToThePacketAtHand) {
  SendLane lane(100);
  EXPECT_EQ(lane.take_new(50, 180), (Range{100, 150}));
  EXPECT_FALSE(lane.has_sent(180));
  EXPECT_EQ(lane.take_new(50, 180), (Range{150, 180}));
  EXPECT_TRUE(lane.has_sent(180));
  lane.on_lost({100, 150});
  lane.on_lost({150, 180});
  EXPECT_FALSE(lane.has_sent(180));
  EXPECT_EQ(lane.take_lost(60), (Range{100, 160}));
  EXPECT_EQ(lane.take_lost(60), (Range{160, 180}));
  EXPECT_TRUE(lane.has_sent(180));
}

TEST(SendLane, NeverResendsWhatIsAcknowledged) {
  SendLane lane(0);
  lane.take_new(100, 100);
  lane.on_acked({0, 40});
  lane.on_lost({0, 40});
  EXPECT_FALSE(lane.has_lost());
  lane.on_lost({20, 60});
  EXPECT_EQ(lane.take_lost(100), (Range{40, 60}));
}

TEST(SendLane, OwesNothingOnceSettled) {
  SendLane lane(0);
  lane.on_lost(lane.take_new(100, 300));
  lane.settle(300);
  EXPECT_EQ(lane.acked(), 300);
  EXPECT_TRUE(lane.has_sent(300));
}

}  // namespace
}  // namespace sluice::transport
