#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "stack/message/operation.hpp"

namespace sluice::message {

struct Key {
  uint64_t value = 0;
  PeerId peer = kAnyPeer;
  bool untagged = false;

  friend bool operator==(const Key&, const Key&) = default;
};

template <class T>
struct KeyedHook {
  Key key;
  T* next_queue = nullptr;  // in the bucket; only a queue's front has it
  // A queue is a ring.
  T* next = nullptr;
  T* previous = nullptr;
};

// A queue for each key, in a chained hash table. It owns no items, and allocates only to grow.
template <class T>
class KeyedQueues {
 public:
  bool empty() const { return queues_ == 0; }

  T* front(Key key) { return empty() ? nullptr : place_of(key); }

  void push_back(Key key, T* item) {
    if (2 * queues_ >= buckets_.size()) grow();
    T*& first = place_of(key);
    if (!first) {
      item->keyed = {key, nullptr, item, item};
      first = item;
      queues_++;
      return;
    }
    T* last = std::exchange(first->keyed.previous, item);
    item->keyed = {key, nullptr, first, last};
    last->keyed.next = item;
  }

  void remove(T* item) {
    const KeyedHook<T>& hook = item->keyed;
    T*& first = place_of(hook.key);
    if (hook.next == item) {
      first = hook.next_queue;
      queues_--;
      return;
    }
    hook.previous->keyed.next = hook.next;
    hook.next->keyed.previous = hook.previous;
    if (first != item) return;
    first = hook.next;
    first->keyed.next_queue = hook.next_queue;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const T* first : buckets_) {
      for (; first; first = first->keyed.next_queue) {
        visit(*first);
        for (const T* item = first->keyed.next; item != first; item = item->keyed.next) visit(*item);
      }
    }
  }

  // Calls take(item) for every item, and forgets them all.
  template <class Take>
  void drain(Take take) {
    for (T*& bucket : buckets_) {
      while (T* item = bucket) {
        remove(item);
        take(item);
      }
    }
    if (buckets_.size() > kKeptBuckets) buckets_ = std::vector<T*>();
  }

 private:
  static constexpr size_t kKeptBuckets = 1024;
  static constexpr int kNearBits = 6;

  // Programs count their tags up, so near values get near buckets: a large table then costs few cache misses.
  T*& bucket_of(Key key) {
    const uint64_t far = ((key.value >> kNearBits) + key.peer * 0xc4ceb9fe1a85ec53) * 0x9e3779b97f4a7c15;
    const uint64_t mixed = (far ^ far >> 32) * 0xff51afd7ed558ccd >> 32;
    return buckets_[(mixed + key.value) & (buckets_.size() - 1)];
  }

  // The link to the key's queue, or the null one where that would go.
  T*& place_of(Key key) {
    T** link = &bucket_of(key);
    while (*link && (*link)->keyed.key != key) link = &(*link)->keyed.next_queue;
    return *link;
  }

  [[gnu::noinline]] void grow() {
    const size_t size = std::max<size_t>(16, 2 * buckets_.size());
    for (T* first : std::exchange(buckets_, std::vector<T*>(size))) {
      while (first) {
        T* following = first->keyed.next_queue;
        first->keyed.next_queue = std::exchange(bucket_of(first->keyed.key), first);
        first = following;
      }
    }
  }

  std::vector<T*> buckets_;
  size_t queues_ = 0;
};

}  // namespace sluice::message
