#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "base/range.hpp"

namespace sluice::transport {

// Sorted ranges that neither touch nor overlap. Only loss and reordering put any here.
class RangeSet {
 public:
  bool empty() const { return !ranges_ || ranges_->empty(); }
  Range front() const { return ranges_->front(); }

  // The ranges that reach past that offset.
  std::span<const Range> from(uint64_t offset) const {
    if (!ranges_) return {};
    return {std::ranges::upper_bound(*ranges_, offset, {}, &Range::end), ranges_->end()};
  }
  // The first offset from that one on that it holds, or else the largest there is.
  uint64_t first_from(uint64_t offset) const {
    const auto rest = from(offset);
    return rest.empty() ? UINT64_MAX : std::max(offset, rest.front().begin);
  }

  // False if all of it was there already.
  bool add(Range range);
  // It must hold that offset.
  void remove(uint64_t offset);
  void remove_below(uint64_t offset);

  // Gives back the memory of a past burst of loss.
  void shrink() { empty() ? ranges_.reset() : ranges_->shrink_to_fit(); }
  // Returns how many bytes it holds.
  uint64_t check_invariants(Range bounds) const;

 private:
  std::unique_ptr<std::vector<Range>> ranges_;  // made at first use, as every connection has seven of these
};

// The bytes of a lane that have arrived, or been acknowledged: all below contiguous_end(), and some above.
class Coverage {
 public:
  explicit Coverage(uint64_t contiguous_end) : contiguous_end_(contiguous_end) {}

  uint64_t contiguous_end() const { return contiguous_end_; }

  // False if all of it was there already.
  bool add(Range range) {
    if (range.end <= contiguous_end_) return false;
    if (range.begin > contiguous_end_) return above_.add(range);
    contiguous_end_ = range.end;
    if (!above_.empty()) absorb();
    return true;
  }

  void shrink() { above_.shrink(); }
  // Returns how many bytes it holds above the contiguous ones.
  uint64_t check_invariants(uint64_t end) const;

 private:
  void absorb();

  uint64_t contiguous_end_;
  RangeSet above_;
};

}  // namespace sluice::transport
