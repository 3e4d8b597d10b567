#pragma once

#include <algorithm>

#include "stack/message/channel.hpp"

// A receiver's grants lay out the bulk lane, so data packets need only an offset: no stale packet can meet a
// reused transfer id.
namespace sluice::message {

// Calls visit(piece, its distance from range.begin, the packet's worth that follows it in its extent) for
// each piece of the range. What follows can be fetched while a tag is computed, which needs no memory.
template <class Extents, class Visit>
void for_each_piece(const Extents& extents, Range range, Visit visit) {
  constexpr size_t kFollowing = 1536;
  uint64_t at = range.begin;
  for (auto* extent = extents.front(); at < range.end; extent = extents.next(extent)) {
    if (extent->range.end <= at) continue;
    const uint64_t end = std::min(extent->range.end, range.end);
    const std::span rest(extent->data + (at - extent->range.begin), extent->range.end - at);
    const auto following = rest.subspan(end - at);
    visit(rest.first(end - at), at - range.begin, following.first(std::min(following.size(), kFollowing)));
    at = end;
  }
}

}  // namespace sluice::message
