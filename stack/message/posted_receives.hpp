#pragma once

#include <optional>

#include "base/pool.hpp"
#include "stack/message/keyed_queues.hpp"

namespace sluice::message {

// Receives that wait for a message. A match costs one look-up for each pattern in use, of which MPI has four.
class PostedReceives {
 public:
  void add(const Receive& receive);

  // Removes the oldest receive that takes the message, or a part of it if its buffer is shared.
  bool take_match(const MessageInfo& message, Receive& match);
  std::optional<Receive> take_by_context(const void* context);

  // Calls take(receive) for each that `wanted` accepts, oldest first, and removes it.
  template <class Wanted, class Take>
  void take_all(Wanted wanted, Take take) {
    for (Posted* posted = by_age_.front(); posted;) {
      Posted* next = by_age_.next(posted);
      if (wanted(posted->receive)) take(remove(posted, group_of(Pattern(posted->receive.selector))));
      posted = next;
    }
  }

 private:
  struct Posted {
    Receive receive;
    uint64_t serial = 0;
    ListHook<Posted> hook;
    ListHook<Posted> age_hook;
  };
  struct Group {
    Pattern pattern;
    KeyedQueues<Posted> queues;
  };

  Group& group_of(Pattern pattern);
  Receive remove(Posted* posted, Group& group);

  Pool<Posted> pool_;
  List<Posted, &Posted::age_hook> by_age_;
  std::vector<Group> groups_;
  uint64_t next_serial_ = 0;
};

}  // namespace sluice::message
