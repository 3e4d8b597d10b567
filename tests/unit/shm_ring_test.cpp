#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "driver/host/shared_region.hpp"
#include "driver/shm/ring.hpp"

namespace sluice::shm {
namespace {

// Payloads are made of what the heads of the next lap will look like.
TEST(ShmRing, GivesEachEntryOnceWhateverThePayloadsLookLike) {
  constexpr size_t kCapacity = 4096;
  const size_t memory_size = Ring::memory_size(kCapacity);
  const SharedRegion memory(make_shared_memory("test", memory_size), memory_size);
  RingWriter writer(memory.bytes());
  RingReader reader(memory.bytes());
  std::deque<std::vector<std::byte>> model;
  std::mt19937 random(1);
  uint64_t line = 0;
  for (int step = 0; step < 50'000; step++) {
    const MutableBytes room = random() % 2 == 0 ? writer.reserve(1 + random() % 700) : MutableBytes{};
    if (!room.empty()) {
      for (size_t at = kCacheLine - 8, next = line + 1; at + 4 <= room.size(); at += kCacheLine, next++) {
        store(&room[at], static_cast<uint32_t>(next + kCapacity / kCacheLine) | 1U << 31);
      }
      room[0] = static_cast<std::byte>(step);
      model.emplace_back(room.begin(), room.end());
      writer.commit(1, room.size());
      line += (8 + room.size() + kCacheLine - 1) / kCacheLine;
      continue;
    }
    const std::optional<Entry> entry = reader.peek();
    ASSERT_EQ(entry.has_value(), !model.empty()) << step;
    if (!entry) continue;
    ASSERT_TRUE(std::vector(entry->bytes.begin(), entry->bytes.end()) == model.front()) << step;
    reader.pop(*entry);
    model.pop_front();
  }
  EXPECT_GT(line, 100 * kCapacity / kCacheLine);
}

}  // namespace
}  // namespace sluice::shm
