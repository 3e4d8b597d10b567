#pragma once

#include "stack/transport/range_set.hpp"

namespace sluice::transport {

// Which packet numbers have arrived. It stores only the gaps, so a wide window costs nothing without loss.
class ReplayWindow {
 public:
  // A packet may be late by this many numbers, though its sender has given it up.
  static constexpr uint64_t kLeastWidth = 2048;
  static constexpr uint64_t kMostWidth = 1 << 17;

  explicit ReplayWindow(uint64_t first_number) : begin_(first_number), end_(first_number) {}

  // One past the highest number seen.
  uint64_t end() const { return end_; }

  // False for a number seen before, and for one too old to tell.
  bool is_fresh(uint64_t number) const { return number >= end_ || missing_.first_from(number) == number; }
  // The first number from this one on that is not known to have arrived.
  uint64_t first_missing_from(uint64_t number) const {
    if (number >= end_ || number < begin_) return number;
    return std::min(missing_.first_from(number), end_);
  }
  // A bit for `first` and for each of the next 63 numbers, set if that has arrived.
  uint64_t word_at(uint64_t first) const;

  // The number must be fresh. Gaps from `awaited` on are kept for longest.
  void insert(uint64_t number, uint64_t awaited = UINT64_MAX) {
    if (number == end_ && missing_.empty()) [[likely]] {
      end_++;
    } else {
      insert_among_gaps(number, awaited);
    }
  }
  // Gives back the memory of the gaps below that number.
  void shrink(uint64_t awaited) {
    forget_below(awaited);
    missing_.shrink();
  }

 private:
  void insert_among_gaps(uint64_t number, uint64_t awaited);
  void forget_below(uint64_t number);

  uint64_t begin_;  // nothing is known of earlier numbers
  uint64_t end_;
  RangeSet missing_;
};

}  // namespace sluice::transport
