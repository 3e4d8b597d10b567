#pragma once

#include <optional>

#include "base/list.hpp"
#include "base/pool.hpp"
#include "base/time.hpp"
#include "stack/message/matching/pattern.hpp"

namespace sluice::message {

// Receives that wait for a message. Most messages are for one of the oldest few. Past those, a match uses an
// index, built on demand, and costs one look-up for each pattern in use, of which MPI has four.
class PostedReceives {
 public:
  void add(const Receive& receive, Time now = {}) {
    Posted* posted = pool_.acquire_as_it_is();
    posted->receive = receive;
    posted->serial = next_serial_++;
    posted->since = now;
    posted->keyed = {};
    by_age_.push_back(posted);
  }
  uint64_t ever_added() const { return next_serial_; }

  // Removes the oldest receive that takes the message, or a part of it if it is a multi-receive. The result
  // lasts until the next call. Null if there is none.
  const Receive* take_match(const MessageInfo& message);
  std::optional<Receive> take_by_context(const void* context);

  // Calls take(receive) for each that `wanted` accepts, oldest first, and removes it.
  template <class Wanted, class Take>
  void take_all(Wanted wanted, Take take) {
    for (Posted* posted = by_age_.front(); posted;) {
      Posted* next = by_age_.next(posted);
      if (wanted(posted->receive)) take(remove(posted));
      posted = next;
    }
  }

  // Calls visit(receive, when it was added), from the newest back.
  template <class Visit>
  void for_newest(size_t most, Visit visit) const {
    for (const Posted* posted = by_age_.back(); posted && most-- > 0; posted = by_age_.previous(posted))
      visit(posted->receive, posted->since);
  }

  void check_invariants(size_t count) const;

 private:
  struct Posted {
    Receive receive;
    uint64_t serial = 0;
    Time since{};
    ListHook<Posted> hook;
    KeyedHook<Posted> keyed;
  };
  struct Group {
    Pattern pattern;
    KeyedQueues<Posted> queues;
  };

  Group& group_of(Pattern pattern);
  Posted* find(const MessageInfo& message);
  [[gnu::noinline]] Posted* look_up(Key message);
  void update_index();
  [[gnu::noinline]] void unindex(Posted* posted);
  const Receive& remove(Posted* posted);

  Pool<Posted> pool_;
  List<Posted> by_age_;
  std::vector<Group> groups_;
  uint64_t next_serial_ = 0;
  uint64_t indexed_below_ = 0;  // a serial
  Receive part_;
};

}  // namespace sluice::message
