#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include "base/bytes.hpp"
#include "base/prefetch.hpp"

// A queue of entries from one process to another of the same user, which it trusts.
// Each entry starts a cache line and announces itself there, so a small one costs a single line between
// cores.
namespace sluice::shm {

// What the reader tells the writer.
struct alignas(2 * kCacheLine) Feedback {
  std::atomic<uint64_t> position;   // in the ring
  std::atomic<uint64_t> taken;      // for the ring's user: how much it has consumed
  std::atomic<uint64_t> heartbeat;  // moves for as long as the reader runs
  alignas(kCacheLine) std::atomic<bool> reads_memory;
  std::atomic<bool> wants_doorbell;  // the reader may sleep for long; the writer clears this
  std::atomic<bool> traced;          // a debugger is attached to the reader
};

struct Entry {
  uint8_t kind = 0;
  Bytes bytes;
};

class Ring {
 public:
  // The capacity is a power of two.
  static size_t memory_size(size_t capacity) { return sizeof(Feedback) + capacity; }

  // The memory has such a size, is aligned as Feedback is, and starts as zeros. It must outlive the ring.
  explicit Ring(MutableBytes memory) : memory_(memory.data()), capacity_(memory.size() - sizeof(Feedback)) {}

  bool is_used() const { return position_ != 0; }
  Feedback& feedback() const { return *reinterpret_cast<Feedback*>(memory_); }

 protected:
  struct Head {
    uint32_t stamp;
    uint16_t size;
    uint8_t kind;
    uint8_t unused;
  };

  // Differs from lap to lap, and is never the zero of fresh memory.
  static uint32_t stamp_of(uint64_t position) {
    return static_cast<uint32_t>(position / kCacheLine) | 1U << 31;
  }
  static size_t span_of(size_t size) {
    return (sizeof(Head) + size + kCacheLine - 1) / kCacheLine * kCacheLine;
  }

  std::byte* at(uint64_t position) const { return memory_ + sizeof(Feedback) + (position & (capacity_ - 1)); }
  std::atomic_ref<uint64_t> head_at(uint64_t position) const {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(at(position)));
  }

  std::byte* memory_;
  size_t capacity_;
  uint64_t position_ = 0;
};

class RingWriter : public Ring {
 public:
  using Ring::Ring;

  // Room for the next entry: `wanted` bytes or fewer, but 56 at least if that many are wanted. Empty if it is
  // full.
  MutableBytes reserve(size_t wanted) {
    wanted = std::min({wanted, kLargestEntry, capacity_ / 4});
    if (room() < span_of(wanted)) read_up_to_ = feedback().position.load(std::memory_order_acquire);
    const size_t span = std::min(room(), capacity_ - (position_ & (capacity_ - 1)));
    if (span == 0) return {};
    return {at(position_) + sizeof(Head), std::min(wanted, span - sizeof(Head))};
  }

  void commit(uint8_t kind, size_t size) {
    const uint64_t next = position_ + span_of(size);
    // The reader will look there next, and must not take last lap's payload for an entry.
    if (std::bit_cast<Head>(head_at(next).load(std::memory_order_relaxed)).stamp == stamp_of(next))
        [[unlikely]] {
      head_at(next).store(0, std::memory_order_relaxed);
    }
    const Head head{stamp_of(position_), static_cast<uint16_t>(size), kind, 0};
    head_at(position_).store(std::bit_cast<uint64_t>(head), std::memory_order_release);
    position_ = next;
    // The reader has had this line since the last lap, and a store would wait for it.
    prefetch_to_write({at(next + kLinesAhead * kCacheLine), kCacheLine});
  }

 private:
  // Small enough that the reader copies one entry while we fill the next.
  static constexpr size_t kLargestEntry = 16 * 1024 - sizeof(Head);

  static constexpr size_t kLinesAhead = 4;

  // One line stays free for commit().
  size_t room() const { return capacity_ - kCacheLine - (position_ - read_up_to_); }

  uint64_t read_up_to_ = 0;
};

class RingReader : public Ring {
 public:
  using Ring::Ring;

  std::optional<Entry> peek() const {
    const auto head = std::bit_cast<Head>(head_at(position_).load(std::memory_order_acquire));
    if (head.stamp != stamp_of(position_)) return std::nullopt;
    return Entry{head.kind, {at(position_) + sizeof(Head), head.size}};
  }

  void pop(const Entry& entry) {
    position_ += span_of(entry.bytes.size());
    feedback().position.store(position_, std::memory_order_release);
  }
};

}  // namespace sluice::shm
