// The core's data structures, each against a plain model of itself.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "stack/core/connection/batching.hpp"
#include "stack/core/connection/timer_heap.hpp"
#include "stack/wire/packet.hpp"

namespace sluice {
namespace {

class Batching : public testing::Test {
 protected:
  // Returns how many packets leave while the run lasts. The poll comes `pause` after it.
  int packets_of(int sends, Duration pause = 1us, Duration gap = 100ns) {
    int packets = 0;
    for (int i = 0; i < sends; i++) {
      now_ += gap;
      if (batching_.on_send(poll_)) continue;
      batching_.on_packet(now_);
      packets++;
    }
    now_ += pause;
    was_left_waiting = batching_.is_holding();
    batching_.release();
    if (was_left_waiting) batching_.on_packet(now_);
    poll_++;
    now_ += 1s;
    return packets;
  }
  bool was_left_waiting = false;

 private:
  core::Batching batching_;
  uint32_t poll_ = 1;
  Time now_{};
};

TEST_F(Batching, HoldsFromTheFifthSendOrFromTheSecondAfterALongRun) {
  EXPECT_EQ(packets_of(8), 4);
  EXPECT_EQ(packets_of(64), 4);
  EXPECT_EQ(packets_of(3), 1);
  EXPECT_EQ(packets_of(4), 4);
  EXPECT_EQ(packets_of(64, 1us, 1ms), 64) << "the application computes between them";
}

TEST_F(Batching, ARunAsLongAsTheLastTwoEndsWithoutWaitingForAPoll) {
  for (int i = 0; i < 2; i++) packets_of(12);
  EXPECT_TRUE(was_left_waiting);
  EXPECT_EQ(packets_of(12), 2);
  EXPECT_FALSE(was_left_waiting);
}

TEST_F(Batching, AProgramThatComputesAfterItsSendsHasThemHeldOnlyOnce) {
  packets_of(12, 300us);
  EXPECT_TRUE(was_left_waiting);
  for (const int sends : {7, 30, 256, 12, 12, 12}) EXPECT_EQ(packets_of(sends, 300us), sends);
  EXPECT_EQ(packets_of(12, 300us), 2);
  EXPECT_FALSE(was_left_waiting);
  EXPECT_EQ(packets_of(300), 2 + 256 - 12) << "a stream is batched all the same";
}

TEST_F(Batching, EachWrongGuessMakesTheNextRarer) {
  int wrong = 0;
  for (int i = 0; i < 1000; i++) {
    packets_of(i % 10 == 9 ? 5 : 12, 300us);
    wrong += was_left_waiting ? 1 : 0;
  }
  EXPECT_LE(wrong, 4);
  for (int i = 0; i < 1024; i++) packets_of(8 + i % 2);
  EXPECT_EQ(packets_of(10), 4) << "until the program has long behaved otherwise";
}

TEST(Widen, FindsTheNearestValueOnBothSidesOfAWrap) {
  constexpr uint64_t kWrap = uint64_t{5} << 32;
  EXPECT_EQ(wire::widen(3, kWrap - 2), kWrap + 3);
  EXPECT_EQ(wire::widen(0xfffffffe, kWrap + 3), kWrap - 2);
  EXPECT_EQ(wire::widen(7, 7), 7);
}

TEST(TimerHeap, FiresInOrderAtTheEarliestTimeAskedFor) {
  struct Item {
    core::TimerHook timer;
    Time earliest = kNever;
  };
  std::mt19937_64 random(5);
  std::vector<Item> items(100);
  core::TimerHeap<Item> heap;
  for (int step = 0; step < 20'000; step++) {
    Item& item = items[random() % items.size()];
    const Time when(random() % 1000);
    heap.fire_by(&item, when);
    item.earliest = std::min(item.earliest, when);
    const Time next = std::min_element(items.begin(), items.end(), [](auto& a, auto& b) {
                        return a.earliest < b.earliest;
                      })->earliest;
    ASSERT_EQ(heap.next(), next);
    if (random() % 2 == 0) {
      ASSERT_EQ(std::exchange(heap.pop()->earliest, kNever), next);
    }
  }
}

}  // namespace
}  // namespace sluice
