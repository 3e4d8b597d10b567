#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "base/list.hpp"
#include "stack/message/operation.hpp"

namespace sluice::message {

struct Key {
  uint64_t value = 0;
  PeerId peer = kAnyPeer;
  bool untagged = false;

  friend bool operator==(const Key&, const Key&) = default;
};

inline bool matches(const Selector& selector, const MessageInfo& message) {
  return ((selector.tag ^ message.envelope.tag) & ~selector.ignore) == 0 &&
         (selector.peer == kAnyPeer || selector.peer == message.peer) &&
         selector.untagged == message.envelope.untagged;
}

// The shape of a selector. Under one pattern, a message matches exactly the selectors with its own key.
struct Pattern {
  uint64_t ignore = 0;
  bool any_peer = false;

  explicit Pattern(const Selector& selector) : ignore(selector.ignore), any_peer(selector.peer == kAnyPeer) {}
  Key key(const Selector& selector) const {
    return {selector.tag & ~ignore, selector.peer, selector.untagged};
  }
  Key key(const MessageInfo& message) const {
    return {message.envelope.tag & ~ignore, any_peer ? kAnyPeer : message.peer, message.envelope.untagged};
  }

  friend bool operator==(const Pattern&, const Pattern&) = default;
};

// A queue for each key, in a hash table with linear probing. It owns no items, and allocates only to grow.
template <class T, ListHook<T> T::* kHook = &T::hook>
class KeyedQueues {
 public:
  bool empty() const { return used_ == 0; }

  T* front(Key key) const { return empty() ? nullptr : slots_[find(key)].queue.front(); }

  void push_back(Key key, T* item) {
    if (2 * used_ >= slots_.size()) grow();
    Slot& slot = slots_[find(key)];
    if (slot.queue.empty()) {
      slot.key = key;
      used_++;
    }
    slot.queue.push_back(item);
  }

  void remove(Key key, T* item) {
    const size_t index = find(key);
    slots_[index].queue.remove(item);
    if (slots_[index].queue.empty()) vacate(index);
  }

  // Calls take(item) for every item, and forgets them all.
  template <class Take>
  void drain(Take take) {
    for (Slot& slot : slots_) {
      while (T* item = slot.queue.pop_front()) take(item);
    }
    used_ = 0;
    if (slots_.size() > kKeptSlots) slots_ = {};
  }

 private:
  static constexpr size_t kKeptSlots = 1024;

  struct Slot {
    Key key;
    List<T, kHook> queue;
  };

  size_t home(Key key) const {
    constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
    const uint64_t mixed =
        (key.value ^ (key.value >> 32) * 0xff51afd7ed558ccd) + key.peer * 0xc4ceb9fe1a85ec53;
    return mixed * kGolden >> shift_;
  }

  // The key's slot, or the free one where it would go.
  size_t find(Key key) const {
    size_t index = home(key);
    while (!slots_[index].queue.empty() && slots_[index].key != key)
      index = (index + 1) & (slots_.size() - 1);
    return index;
  }

  // Moves later slots back over the hole, so that no search stops short.
  void vacate(size_t hole) {
    const size_t mask = slots_.size() - 1;
    for (size_t index = (hole + 1) & mask; !slots_[index].queue.empty(); index = (index + 1) & mask) {
      if (((index - home(slots_[index].key)) & mask) < ((index - hole) & mask)) continue;
      slots_[hole] = std::exchange(slots_[index], Slot{});
      hole = index;
    }
    used_--;
  }

  void grow() {
    const std::vector<Slot> old =
        std::exchange(slots_, std::vector<Slot>(std::max<size_t>(16, 2 * slots_.size())));
    shift_ = 64 - std::countr_zero(slots_.size());
    for (const Slot& slot : old) {
      if (!slot.queue.empty()) slots_[find(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_;
  size_t used_ = 0;
  int shift_ = 0;
};

}  // namespace sluice::message
