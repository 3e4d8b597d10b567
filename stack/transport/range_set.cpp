#include "stack/transport/range_set.hpp"

#include <algorithm>
#include <utility>

namespace sluice::transport {

bool RangeSet::add(Range range) {
  if (!ranges_) ranges_ = std::make_unique<std::vector<Range>>();
  std::vector<Range>& ranges = *ranges_;
  const auto first = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](const Range& other) { return other.end < range.begin; });
  const auto last =
      std::partition_point(first, ranges.end(), [&](const Range& other) { return other.begin <= range.end; });
  if (first == last) {
    ranges.insert(first, range);
    return true;
  }
  if (first->begin <= range.begin && range.end <= first->end) return false;
  *first = {std::min(first->begin, range.begin), std::max((last - 1)->end, range.end)};
  ranges.erase(first + 1, last);
  return true;
}

void RangeSet::remove(uint64_t offset) {
  std::vector<Range>& ranges = *ranges_;
  const auto holder = std::ranges::upper_bound(ranges, offset, {}, &Range::end);
  const Range before{std::exchange(holder->begin, offset + 1), offset};
  if (holder->size() > 0) {
    if (before.size() > 0) ranges.insert(holder, before);
  } else if (before.size() > 0) {
    *holder = before;
  } else {
    ranges.erase(holder);
  }
}

void RangeSet::remove_below(uint64_t offset) {
  if (!ranges_) return;
  std::vector<Range>& ranges = *ranges_;
  ranges.erase(ranges.begin(), std::partition_point(ranges.begin(), ranges.end(),
                                                    [&](const Range& range) { return range.end <= offset; }));
  if (!ranges.empty()) ranges.front().begin = std::max(ranges.front().begin, offset);
}

void Coverage::absorb() {
  above_.remove_below(contiguous_end_);
  if (above_.empty() || above_.front().begin > contiguous_end_) return;
  contiguous_end_ = above_.front().end;
  above_.remove_below(contiguous_end_);
}

}  // namespace sluice::transport
