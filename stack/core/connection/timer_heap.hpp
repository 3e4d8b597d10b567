#pragma once

#include <vector>

#include "base/time.hpp"

namespace sluice::core {

struct TimerHook {
  Time when = kNever;
  size_t index = 0;
};

// A binary heap of items with a TimerHook named `timer`. A timer only ever moves earlier: one that is no
// longer wanted fires, finds nothing to do and is set again, which costs less than moving it with every
// packet.
template <class T>
class TimerHeap {
 public:
  Time next() const { return heap_.empty() ? kNever : heap_.front()->timer.when; }

  void fire_by(T* item, Time when) {
    if (when >= item->timer.when) return;
    size_t index = item->timer.index;
    if (item->timer.when == kNever) {
      index = heap_.size();
      heap_.push_back(item);
    }
    item->timer.when = when;
    for (; index > 0 && heap_[(index - 1) / 2]->timer.when > when; index = (index - 1) / 2) {
      place(heap_[(index - 1) / 2], index);
    }
    place(item, index);
  }

  T* pop() {
    T* first = heap_.front();
    T* last = heap_.back();
    heap_.pop_back();
    size_t index = 0;
    for (size_t child = 1; child < heap_.size(); index = child, child = 2 * child + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1]->timer.when < heap_[child]->timer.when) child++;
      if (heap_[child]->timer.when >= last->timer.when) break;
      place(heap_[child], index);
    }
    if (!heap_.empty()) place(last, index);
    first->timer.when = kNever;
    return first;
  }

 private:
  void place(T* item, size_t index) {
    heap_[index] = item;
    item->timer.index = index;
  }

  std::vector<T*> heap_;
};

}  // namespace sluice::core
