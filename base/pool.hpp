#pragma once

#include <deque>
#include <type_traits>
#include <utility>
#include <vector>

namespace sluice {

// Owns objects that come and go on the fast path, and allocates only when more are in use than ever before.
// An object's address stays valid, as a T, for the life of the pool.
template <class T>
class Pool {
 public:
  T* acquire(T value) {
    if (free_.empty()) return &all_.emplace_back(std::move(value));
    T* item = free_.back();
    free_.pop_back();
    *item = std::move(value);
    return item;
  }

  void release(T* item) {
    if constexpr (!std::is_trivially_destructible_v<T>) *item = T{};
    free_.push_back(item);
  }

 private:
  std::deque<T> all_;
  std::vector<T*> free_;
};

}  // namespace sluice
