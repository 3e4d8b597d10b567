#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "base/bytes.hpp"

namespace sluice {

// Byte buffers in sizes that are powers of two, kept for reuse. It must outlive them.
class BufferPool {
 public:
  struct Return {
    BufferPool* pool;
    size_t capacity;
    void operator()(std::byte* data) const { pool->take_back(data, capacity); }
  };
  using Buffer = std::unique_ptr<std::byte[], Return>;

  static size_t capacity(const Buffer& buffer) { return buffer ? buffer.get_deleter().capacity : 0; }

  Buffer acquire(size_t size) {
    const size_t capacity = capacity_for(size);
    auto& spare = spare_[std::countr_zero(capacity)];
    if (spare.empty()) return {new std::byte[capacity], Return{this, capacity}};
    Buffer buffer(spare.back().release(), Return{this, capacity});
    spare.pop_back();
    spare_bytes_ -= capacity;
    return buffer;
  }

  // Owns again what acquire(size) gave, and its holder released.
  Buffer adopt(std::byte* data, size_t size) { return {data, Return{this, capacity_for(size)}}; }

  Buffer copy_of(Bytes bytes) {
    Buffer buffer = acquire(bytes.size());
    copy_bytes(buffer.get(), bytes);
    return buffer;
  }

 private:
  static constexpr size_t kSmallest = 32;
  static constexpr size_t kMaxSpareBytes = 16 << 20;

  static size_t capacity_for(size_t size) { return std::bit_ceil(std::max(size, kSmallest)); }

  void take_back(std::byte* data, size_t capacity) {
    std::unique_ptr<std::byte[]> owned(data);
    if (spare_bytes_ + capacity > kMaxSpareBytes) return;
    spare_bytes_ += capacity;
    spare_[std::countr_zero(capacity)].push_back(std::move(owned));
  }

  std::array<std::vector<std::unique_ptr<std::byte[]>>, 64> spare_;
  size_t spare_bytes_ = 0;
};

}  // namespace sluice
