// The message layer's containers, mostly against plain models of themselves.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "stack/message/matching/posted_receives.hpp"
#include "stack/message/matching/unexpected_messages.hpp"
#include "stack/message/record_reader.hpp"
#include "tests/support/heap.hpp"

namespace sluice::message {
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
  PostedReceives posted;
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

TEST(PostedReceives, CancelFindsAReceiveWhereverItStands) {
  std::array<char, 6> contexts{};
  for (size_t count = 1; count < contexts.size(); count++) {
    for (size_t wanted = 0; wanted < contexts.size(); wanted++) {
      PostedReceives posted;
      for (size_t i = 0; i < count; i++) posted.add({.ticket = {&contexts[i]}});
      EXPECT_EQ(posted.take_by_context(&contexts[wanted]).has_value(), wanted < count);
    }
  }
}

// The index of a thousand entries shows on the heap.
TEST(Matching, BuildsAnIndexOnlyToLookPastTheOldestFour) {
  PostedReceives posted;
  UnexpectedMessages unexpected;
  for (uint64_t tag = 0; tag < 1000; tag++) {
    posted.add({{1, tag}});
    unexpected.add({.info = {1, {tag}}});
  }
  const auto builds_an_index = [](const auto& search) {
    const size_t before = heap_in_use();
    EXPECT_TRUE(search());
    return heap_in_use() > before + 10'000;
  };
  EXPECT_FALSE(builds_an_index([&] { return posted.take_match({1, {3}}); }));
  EXPECT_TRUE(builds_an_index([&] { return posted.take_match({1, {5}}); }));
  EXPECT_FALSE(builds_an_index([&] { return unexpected.find({1, 3}); }));
  EXPECT_TRUE(builds_an_index([&] { return unexpected.find({1, 4}); }));
  EXPECT_FALSE(builds_an_index([&] { return unexpected.find({1, 999}); })) << "it is built once";
}

TEST(PostedReceives, PatternsThatAreNoLongerUsedTakeNoMemory) {
  PostedReceives posted;
  for (int i = 0; i < 4; i++) posted.add({{9}});
  const size_t before = heap_in_use();
  for (uint64_t ignore = 1; ignore < 1000; ignore++) {
    posted.add({{1, 0, ignore}});
    ASSERT_TRUE(posted.take_match({1}));
  }
  EXPECT_LT(heap_in_use(), before + 10'000);
}

TEST(UnexpectedMessages, MatchAsAListWould) {
  std::mt19937_64 random(2);
  UnexpectedMessages queue;
  std::vector<MessageInfo> model;
  for (uint64_t step = 0; step < 30'000; step++) {
    if (random() % 100 < (step / 1000 % 2 == 0 ? 60 : 10)) {
      queue.add({model.emplace_back(MessageInfo{static_cast<PeerId>(random() % 5), {random() % 64, step}})});
      continue;
    }
    const Selector selector = draw_selector(random);
    const auto first = std::find_if(model.begin(), model.end(),
                                    [&](auto& m) { return takes(selector, m.peer, m.envelope.tag); });
    const Unexpected* seen = queue.find(selector);
    Unexpected* taken = queue.take(selector);
    ASSERT_EQ(seen, taken);
    ASSERT_EQ(taken != nullptr, first != model.end());
    if (!taken) continue;
    ASSERT_EQ(taken->info.envelope.data, first->envelope.data);
    queue.release(taken);
    model.erase(first);
  }
}

TEST(UnexpectedMessages, ARunOfLikeRequestsIsOneRecordAndComesBackInOrder) {
  UnexpectedMessages queue;
  for (uint64_t tag = 1; tag <= 10; tag++) queue.add({.info = {1, {tag}}});
  for (uint64_t transfer = 0; transfer < 1000; transfer++)
    queue.add({.info = {1}, .request = {transfer + transfer / 500}});
  EXPECT_EQ(queue.size(), 12);
  for (uint64_t transfer = 0; transfer < 1000; transfer++) {
    Unexpected* taken = queue.take({1, 0});
    ASSERT_EQ(taken->request.transfer, transfer + transfer / 500);
    queue.release(taken);
  }
  EXPECT_EQ(queue.take({1, 0}), nullptr);
}

TEST(UnexpectedMessages, OnlyRequestsThatAreAlikeFormARun) {
  BufferPool buffers;
  UnexpectedMessages queue;
  queue.add({.info = {1}, .payload = buffers.acquire(1), .request = {0}});
  queue.add({.info = {1}, .request = {1}});
  queue.add({.info = {1}, .payload = buffers.acquire(1), .request = {2}});
  queue.add({.info = {1}, .request = {3}});
  queue.add({.info = {2}, .request = {4}});
  EXPECT_EQ(queue.size(), 5);
}

TEST(UnexpectedMessages, AnIndexDoesNotKeepMessagesThatWereTakenByAnotherRoute) {
  UnexpectedMessages queue;
  for (uint64_t tag = 0; tag < 4; tag++) queue.add({.info = {9, {tag}}});
  const size_t before = heap_in_use();
  for (uint64_t tag = 0; tag < 3000; tag++) {
    queue.add({.info = {1, {tag + 4}}});
    ASSERT_TRUE(queue.find({kAnyPeer, tag + 4}));
    queue.release(queue.take({1, tag + 4}));
  }
  EXPECT_LT(heap_in_use(), before + 30'000);
}

TEST(UnexpectedMessages, OnlyAFewPatternsHaveAnIndexAtATime) {
  UnexpectedMessages queue;
  for (uint64_t tag = 0; tag < 20; tag++) queue.add({.info = {1, {tag}}});
  const size_t before = heap_in_use();
  for (uint64_t ignore = 0; ignore < 300; ignore++) ASSERT_TRUE(queue.find({1, 19, ignore << 8}));
  EXPECT_LT(heap_in_use(), before + 50'000);
}

TEST(KeyedQueues, KeepEachKeysOrderThroughGrowthAndRemovalFromAnywhere) {
  struct Item {
    KeyedHook<Item> keyed;
  };
  std::mt19937_64 random(5);
  std::vector<Item> items(40'000);
  KeyedQueues<Item> queues;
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

TEST(KeyedQueues, GiveBackALargeTableWhenDrained) {
  struct Item {
    KeyedHook<Item> keyed;
  };
  std::vector<Item> items(5000);
  KeyedQueues<Item> queues;
  const size_t before = heap_in_use();
  for (size_t i = 0; i < items.size(); i++) queues.push_back({i}, &items[i]);
  size_t visited = 0;
  queues.for_each([&](const Item&) { visited++; });
  EXPECT_EQ(visited, items.size());
  queues.drain([](Item*) {});
  EXPECT_LT(heap_in_use(), before + 10'000);
}

TEST(ByteWindow, HoldsNoBufferWhileItIsEmpty) {
  BufferPool buffers;
  ByteWindow window(buffers, 100);
  const std::byte* place = window.append(2048);
  window.drop_below(100 + 2048);
  EXPECT_EQ(buffers.acquire(3072).get(), place);
}

TEST(ByteWindow, MovesOnlyWhenItsRoomRunsOut) {
  BufferPool buffers;
  ByteWindow window(buffers, uint64_t{1} << 50);
  const std::byte* first = window.append(1);
  EXPECT_EQ(window.append(2047), first + 1);
  window.reserve(10'000);
  const std::byte* second = window.append(1);
  EXPECT_EQ(window.append(10'000 - 2049), second + 1);
}

TEST(RecordReader, GivesEachRecordOnceAndInOrderHoweverTheLaneIsCutAndShuffled) {
  std::mt19937_64 random(6);
  std::vector<std::byte> lane;
  std::vector<size_t> ends;
  while (ends.size() < 500) {
    const auto size =
        static_cast<uint16_t>(random() % 3 == 0 ? 0 : random() % (random() % 20 == 0 ? 5000 : 20));
    const size_t start = lane.size();
    for (size_t i = 0; i < sizeof(wire::ReplyRecord) + size; i++)
      lane.push_back(static_cast<std::byte>(random()));
    store(&lane[start], wire::ReplyRecord{.size = size});
    ends.push_back(lane.size());
  }
  BufferPool buffers;
  RecordReader reader(buffers, 0);
  size_t records = 0;
  const auto read = [&](size_t begin, size_t end, size_t contiguous_end) {
    return reader.read(begin, Bytes(lane).subspan(begin, end - begin), contiguous_end,
                       [&](const std::byte* record) {
                         const size_t start = records == 0 ? 0 : ends[records - 1];
                         return std::equal(record, record + ends.at(records++) - start, &lane[start]);
                       });
  };
  for (size_t begin = 0, end = 0; begin < lane.size(); begin = end) {
    end = std::min(begin + 2 + random() % 40, lane.size());
    const size_t gap_end = random() % 4 == 0 ? (begin + end + 1) / 2 : end;
    ASSERT_TRUE(gap_end == end || read(gap_end, end, begin));
    ASSERT_TRUE(read(begin, gap_end, end));
    ASSERT_EQ(records, std::ranges::upper_bound(ends, end) - ends.begin());
  }
  EXPECT_EQ(reader.pending().size(), 0);
}

}  // namespace
}  // namespace sluice::message
