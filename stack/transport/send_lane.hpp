#pragma once

#include <algorithm>

#include "stack/transport/range_set.hpp"

namespace sluice::transport {

// Which bytes of a lane still have to cross. It remembers ranges, not packets, so a resend is cut anew.
class SendLane {
 public:
  explicit SendLane(uint64_t first) : next_(first), acked_(first) {}

  uint64_t next() const { return next_; }
  uint64_t acked() const { return acked_.contiguous_end(); }
  bool has_lost() const { return !lost_.empty(); }
  bool has_sent(uint64_t end) const { return next_ >= end && !has_lost(); }

  Range take_lost(uint64_t room) {
    const Range range{lost_.front().begin, std::min(lost_.front().end, lost_.front().begin + room)};
    lost_.remove_below(range.end);
    return range;
  }

  Range take_new(uint64_t room, uint64_t end) {
    const Range range{next_, std::min(end, next_ + room)};
    next_ = range.end;
    return range;
  }

  void on_acked(Range range) { acked_.add(range); }

  void on_lost(Range range) {
    if (range.end > acked()) lost_.add({std::max(range.begin, acked()), range.end});
  }

  // For when the peer has shown by other means that it holds everything below `end`.
  void settle(uint64_t end) {
    next_ = end;
    acked_.add({acked(), end});
    lost_.remove_below(end);
  }

  void shrink() {
    acked_.shrink();
    lost_.shrink();
  }
  void check_invariants(uint64_t in_flight) const;

 private:
  uint64_t next_;
  Coverage acked_;
  RangeSet lost_;
};

}  // namespace sluice::transport
