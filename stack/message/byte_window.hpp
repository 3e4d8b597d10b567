#pragma once

#include "base/buffer_pool.hpp"
#include "base/range.hpp"

namespace sluice::message {

// The bytes of a lane between two moving offsets, in one piece. It holds no memory while it is empty.
class ByteWindow {
 public:
  ByteWindow(BufferPool& pool, uint64_t offset)
      : pool_(pool), origin_(offset), begin_(offset), end_(offset) {}

  bool empty() const { return begin_ == end_; }
  uint64_t begin() const { return begin_; }
  uint64_t end() const { return end_; }
  Bytes view(Range range) const { return {buffer_.get() + (range.begin - origin_), range.size()}; }

  // Makes room up to `end`, and returns the place of `offset`. Bytes skipped over are left unset.
  std::byte* extend(uint64_t offset, uint64_t end) {
    make_room(end);
    end_ = std::max(end_, end);
    return buffer_.get() + (offset - origin_);
  }
  void reserve(size_t size) { make_room(begin_ + size); }
  std::byte* append(size_t size) { return extend(end_, end_ + size); }

  void drop_below(uint64_t offset) {
    begin_ = offset;
    if (offset < end_) return;
    origin_ = end_ = offset;
    buffer_.reset();
  }

 private:
  static constexpr size_t kSmallest = 2048;

  void make_room(uint64_t end) {
    if (end - origin_ > BufferPool::capacity(buffer_)) regrow(end);
  }

  // Half as much again as is needed, so that the copy is paid for by later appends.
  [[gnu::noinline]] void regrow(uint64_t end) {
    BufferPool::Buffer larger = pool_.acquire(std::max<size_t>((end - begin_) * 3 / 2, kSmallest));
    if (!empty()) copy_bytes(larger.get(), view({begin_, end_}));
    buffer_ = std::move(larger);
    origin_ = begin_;
  }

  BufferPool& pool_;
  BufferPool::Buffer buffer_;
  uint64_t origin_;  // the offset of the buffer's first byte
  uint64_t begin_;
  uint64_t end_;
};

}  // namespace sluice::message
