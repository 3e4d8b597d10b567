#pragma once

#include <cstddef>
#include <deque>
#include <utility>
#include <vector>

namespace sluice {

// Owns objects that come and go on the fast path, and allocates only when more are in use than ever before.
// An object's address stays valid, as a T, for the life of the pool.
template <class T>
class Pool {
 public:
  T* acquire(T value) {
    T* item = acquire_as_it_is();
    *item = std::move(value);
    return item;
  }

  // For a caller that fills it in place, which is faster than by way of a large temporary.
  T* acquire_as_it_is() {
    if (free_.empty()) grow();
    T* item = free_.back();
    free_.pop_back();
    return item;
  }

  // Frees what the item owns. Its plain members stay as they are until it is acquired again.
  void release(T* item) {
    [[maybe_unused]] const T emptied = std::move(*item);
    free_.push_back(item);
  }

  size_t in_use() const { return all_.size() - free_.size(); }

 private:
  [[gnu::cold]] void grow() { free_.push_back(&all_.emplace_back()); }

  std::deque<T> all_;
  std::vector<T*> free_;
};

}  // namespace sluice
