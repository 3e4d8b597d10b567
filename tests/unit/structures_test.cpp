// The core's data structures, each against a plain model of itself.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "stack/core/connection/batching.hpp"
#include "stack/core/connection/timer_heap.hpp"
#include "stack/wire/packet.hpp"

namespace sluice {
namespace {

TEST(Batching, HoldsFromTheFifthSendOrFromTheSecondAfterALongRun) {
  core::Batching run;
  uint64_t poll = 0;
  const auto sent_alone = [&](int sends, Duration gap) {
    int alone = 0;
    poll++;
    for (int i = 1; i <= sends; i++) {
      if (run.on_send(poll)) continue;
      run.on_packet(poll * 1s + i * gap);
      alone++;
    }
    run.release();
    return alone;
  };
  EXPECT_EQ(sent_alone(8, 1us), 4);
  EXPECT_EQ(sent_alone(64, 1us), 4);
  EXPECT_EQ(sent_alone(3, 1us), 1);
  EXPECT_EQ(sent_alone(3, 1us), 3);
  EXPECT_EQ(sent_alone(64, 1us), 4);
  run.on_packet(poll * 1s + 1ms);
  EXPECT_EQ(sent_alone(3, 1us), 3) << "a run that the progress thread ends is no sign of another";
  EXPECT_EQ(sent_alone(64, 1ms), 64) << "the application computes between them";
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
