#pragma once

#include "base/buffer_pool.hpp"
#include "base/list.hpp"
#include "base/pool.hpp"
#include "stack/message/matching/pattern.hpp"
#include "stack/message/rendezvous/transfer.hpp"

namespace sluice::message {

// A message that came before its receive: whole if it is eager, else only the request.
struct Unexpected {
  MessageInfo info;
  BufferPool::Buffer payload;  // null for a request
  Announcement request;
  uint64_t repeats = 0;  // so many more requests came straight after it, alike but for the next transfer id
  uint64_t serial = 0;   // 0 once it has left the queue
  ListHook<Unexpected> hook;
};

// Unexpected messages of all peers in the order of arrival, so that a wildcard takes the oldest.
// A search looks at the first few, and past them uses an index for its pattern, built on demand.
class UnexpectedMessages {
 public:
  size_t size() const { return size_; }
  void add(Unexpected message);

  const Unexpected* find(const Selector& selector) { return empty() ? nullptr : search(selector, false); }
  // Removes the oldest match from the queue. It lives on until release().
  Unexpected* take(const Selector& selector) { return empty() ? nullptr : search(selector, true); }
  void release(Unexpected* message) { pool_.release(message); }

  void claim(Unexpected* taken, const void* context) {
    claimed_.push_back(key_of(context), entry_pool_.acquire({taken}));
  }
  Unexpected* take_claimed(const void* context);

  template <class Visit>
  void for_oldest(size_t most, Visit visit) const {
    for (const Unexpected* each = arrivals_.front(); each && most-- > 0; each = arrivals_.next(each))
      visit(*each);
  }

  struct Share {
    uint64_t messages = 0;
    uint64_t credit = 0;
  };
  // Returns what it stores for each peer.
  std::vector<Share> check_invariants(size_t peers) const;

 private:
  // It is stale once its message has been taken by another route.
  struct Entry {
    Unexpected* message = nullptr;
    uint64_t serial = 0;
    KeyedHook<Entry> keyed;
  };
  struct Index {
    Pattern pattern;
    KeyedQueues<Entry> queues;
    size_t entries = 0;
    uint64_t newest_serial = 0;
  };

  static Key key_of(const void* context) { return {reinterpret_cast<uintptr_t>(context)}; }
  bool empty() const { return arrivals_.empty(); }
  Unexpected* search(const Selector& selector, bool take);
  Unexpected* look_up(const Selector& selector, bool take);
  Index& index_for(Pattern pattern);
  void reset(Index& index);
  void update_index(Index& index);

  Pool<Unexpected> pool_;
  Pool<Entry> entry_pool_;
  List<Unexpected> arrivals_;
  size_t size_ = 0;
  uint64_t last_serial_ = 0;
  std::vector<Index> indexes_;
  size_t next_evicted_ = 0;
  KeyedQueues<Entry> claimed_;
};

}  // namespace sluice::message
