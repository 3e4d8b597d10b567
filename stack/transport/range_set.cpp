#include "stack/transport/range_set.hpp"

#include <algorithm>

namespace sluice::transport {

bool RangeSet::add(Range range) {
  const auto first = std::partition_point(ranges_.begin(), ranges_.end(),
                                          [&](const Range& other) { return other.end < range.begin; });
  const auto last = std::partition_point(first, ranges_.end(),
                                         [&](const Range& other) { return other.begin <= range.end; });
  if (first == last) {
    ranges_.insert(first, range);
    return true;
  }
  if (first->begin <= range.begin && range.end <= first->end) return false;
  *first = {std::min(first->begin, range.begin), std::max((last - 1)->end, range.end)};
  ranges_.erase(first + 1, last);
  return true;
}

void RangeSet::remove_below(uint64_t offset) {
  ranges_.erase(ranges_.begin(),
                std::partition_point(ranges_.begin(), ranges_.end(),
                                     [&](const Range& range) { return range.end <= offset; }));
  if (!ranges_.empty()) ranges_.front().begin = std::max(ranges_.front().begin, offset);
}

void Coverage::absorb() {
  above_.remove_below(contiguous_end_);
  if (above_.empty() || above_.front().begin > contiguous_end_) return;
  contiguous_end_ = above_.front().end;
  above_.remove_below(contiguous_end_);
}

}  // namespace sluice::transport
