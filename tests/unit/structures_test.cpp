// The core's data structures, each against a plain model of itself.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "stack/core/connection/batching.hpp"
#include "stack/core/connection/timer_heap.hpp"
#include "stack/message/matching/posted_receives.hpp"
#include "stack/message/matching/unexpected_messages.hpp"
#include "stack/security/replay_window.hpp"
#include "stack/transport/range_set.hpp"
#include "stack/wire/packet.hpp"

namespace sluice {
namespace {

bool takes(const Selector& selector, PeerId peer, uint64_t tag) {
  return (selector.peer == kAnyPeer || selector.peer == peer) &&
         ((selector.tag ^ tag) & ~selector.ignore) == 0;
}

Selector draw_selector(std::mt19937_64& random) {
  return {random() % 4 == 0 ? kAnyPeer : static_cast<PeerId>(random() % 5), random() % 64,
          random() % 3 == 0 ? random() % 8 : 0};
}

TEST(PostedReceives, MatchAsAListWould) {
  std::mt19937_64 random(1);
  message::PostedReceives posted;
  std::vector<Receive> model;
  std::vector<char> contexts(30'000);
  for (size_t step = 0; step < contexts.size(); step++) {
    if (random() % 100 < (step / 1000 % 2 == 0 ? 70 : 10)) {
      posted.add(model.emplace_back(Receive{draw_selector(random), {}, {&contexts[step]}}));
    } else if (random() % 8 == 0 && !model.empty()) {
      const auto victim = model.begin() + static_cast<ptrdiff_t>(random() % model.size());
      ASSERT_TRUE(posted.take_by_context(victim->ticket.context));
      ASSERT_FALSE(posted.take_by_context(victim->ticket.context));
      model.erase(victim);
    } else {
      const auto peer = static_cast<PeerId>(random() % 5);
      const uint64_t tag = random() % 64;
      const auto first =
          std::find_if(model.begin(), model.end(), [&](auto& r) { return takes(r.selector, peer, tag); });
      const Receive* match = posted.take_match({peer, {tag}});
      ASSERT_EQ(match != nullptr, first != model.end());
      if (!match) continue;
      ASSERT_EQ(match->ticket.context, first->ticket.context);
      model.erase(first);
    }
  }
}

TEST(UnexpectedMessages, MatchAsAListWould) {
  std::mt19937_64 random(2);
  message::UnexpectedMessages queue;
  std::vector<MessageInfo> model;
  for (uint64_t step = 0; step < 30'000; step++) {
    if (random() % 100 < (step / 1000 % 2 == 0 ? 60 : 10)) {
      queue.add({model.emplace_back(MessageInfo{static_cast<PeerId>(random() % 5), {random() % 64, step}})});
      continue;
    }
    const Selector selector = draw_selector(random);
    const auto first = std::find_if(model.begin(), model.end(),
                                    [&](auto& m) { return takes(selector, m.peer, m.envelope.tag); });
    const message::Unexpected* seen = queue.find(selector);
    message::Unexpected* taken = queue.take(selector);
    ASSERT_EQ(seen, taken);
    ASSERT_EQ(taken != nullptr, first != model.end());
    if (!taken) continue;
    ASSERT_EQ(taken->info.envelope.data, first->envelope.data);
    queue.release(taken);
    model.erase(first);
  }
}

TEST(UnexpectedMessages, ARunOfLikeRequestsIsOneRecordAndComesBackInOrder) {
  message::UnexpectedMessages queue;
  for (uint64_t tag = 1; tag <= 10; tag++) queue.add({.info = {1, {tag}}});
  for (uint64_t transfer = 0; transfer < 1000; transfer++)
    queue.add({.info = {1}, .transfer = transfer + transfer / 500});
  EXPECT_EQ(queue.size(), 12);
  for (uint64_t transfer = 0; transfer < 1000; transfer++) {
    message::Unexpected* taken = queue.take({1, 0});
    ASSERT_EQ(taken->transfer, transfer + transfer / 500);
    queue.release(taken);
  }
  EXPECT_EQ(queue.take({1, 0}), nullptr);
}

TEST(KeyedQueues, KeepEachKeysOrderThroughGrowthAndRemovalFromAnywhere) {
  struct Item {
    message::KeyedHook<Item> keyed;
  };
  std::mt19937_64 random(5);
  std::vector<Item> items(40'000);
  message::KeyedQueues<Item> queues;
  std::map<uint64_t, std::vector<Item*>> model;
  for (size_t step = 0; step < items.size(); step++) {
    const uint64_t value = (random() % 700) << (random() % 2 * 40);
    std::vector<Item*>& queue = model[value];
    if (queue.empty() || random() % 100 < (step / 10'000 % 2 == 0 ? 70 : 20)) {
      queues.push_back({value}, queue.emplace_back(&items[step]));
    } else {
      const auto victim = queue.begin() + static_cast<ptrdiff_t>(random() % queue.size());
      queues.remove(*victim);
      queue.erase(victim);
    }
    ASSERT_EQ(queues.front({value}), queue.empty() ? nullptr : queue.front());
  }
  queues.drain([&](Item* item) {
    std::vector<Item*>& queue = model[item->keyed.key.value];
    ASSERT_EQ(item, queue.at(0));
    queue.erase(queue.begin());
  });
  EXPECT_TRUE(queues.empty());
  for (const auto& [value, queue] : model) EXPECT_TRUE(queue.empty()) << value;
}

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

TEST(Coverage, TracksBytesAsABitmapWould) {
  std::mt19937_64 random(3);
  transport::Coverage coverage(0);
  std::vector<char> model(200'000);
  for (uint64_t floor = 0; floor < model.size() - 1000;) {
    const uint64_t begin = std::max<uint64_t>(floor + random() % 300, 20) - 20;
    const std::span bytes = std::span(model).subspan(begin, 1 + random() % 30);
    ASSERT_EQ(coverage.add({begin, begin + bytes.size()}), std::count(bytes.begin(), bytes.end(), 0) > 0);
    std::fill(bytes.begin(), bytes.end(), 1);
    while (model[floor]) floor++;
    ASSERT_EQ(coverage.floor(), floor);
  }
}

TEST(ReplayWindow, NeverTakesANumberTwiceAndTakesAllRecentOnes) {
  std::mt19937_64 random(4);
  security::ReplayWindow window(10'000);
  std::set<uint64_t> seen;
  for (int step = 0; step < 100'000; step++) {
    const uint64_t number =
        window.end() + (step % 500 == 0 ? random() % 5000 : 20 - random() % (step % 2 ? 60 : 3000));
    const bool recent = number + 1984 >= window.end();
    if (seen.contains(number) || recent) {
      ASSERT_EQ(window.is_fresh(number), !seen.contains(number)) << number;
    }
    if (!window.is_fresh(number)) continue;
    window.insert(number);
    seen.insert(number);
  }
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
