#pragma once

#include <algorithm>

#include "stack/message/rendezvous/transfer.hpp"

namespace sluice::message {

// A receiver's grants lay out the bulk lane, so data packets need only an offset: no stale packet can meet a
// reused transfer id.
template <class Extent>
class Extents : private List<Extent> {
  using Base = List<Extent>;

 public:
  using Base::begin, Base::empty, Base::end, Base::front, Base::push_back;

  // Null if there is none.
  Extent* pop_front() {
    if (last_found_ == front()) last_found_ = nullptr;
    return Base::pop_front();
  }

  // The one that holds that offset. Packets mostly come in order, so the search starts where the last ended.
  Extent* find(uint64_t offset) const {
    Extent* extent = last_found_ && last_found_->range.begin <= offset ? last_found_ : front();
    while (extent->range.end <= offset) extent = Base::next(extent);
    return last_found_ = extent;
  }

  // Calls visit(piece, its distance from range.begin, the packet's worth that follows it in its extent) for
  // each piece of the range. What follows can be fetched while a tag is computed, which needs no memory.
  template <class Visit>
  void for_each_piece(Range range, Visit visit) const {
    constexpr size_t kFollowing = 1536;
    for (uint64_t at = range.begin; at < range.end;) {
      const Extent* extent = find(at);
      const uint64_t until = std::min(extent->range.end, range.end);
      const std::span rest(extent->data + (at - extent->range.begin), extent->range.end - at);
      const auto following = rest.subspan(until - at);
      visit(rest.first(until - at), at - range.begin,
            following.first(std::min(following.size(), kFollowing)));
      at = until;
    }
  }

 private:
  mutable Extent* last_found_ = nullptr;
};

}  // namespace sluice::message
