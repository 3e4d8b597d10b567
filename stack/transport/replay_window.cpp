#include "stack/transport/replay_window.hpp"

namespace sluice::transport {
namespace {

// The bits of a word at `first` that stand for numbers below `end`.
uint64_t bits_below(uint64_t end, uint64_t first) {
  if (end <= first) return 0;
  return end - first >= 64 ? ~uint64_t{0} : (uint64_t{1} << (end - first)) - 1;
}

}  // namespace

uint64_t ReplayWindow::word_at(uint64_t first) const {
  uint64_t word = bits_below(end_, first) & ~bits_below(begin_, first);
  for (const Range gap : missing_.from(first)) {
    if (gap.begin >= first + 64) break;
    word &= ~bits_below(gap.end, first) | bits_below(gap.begin, first);
  }
  return word;
}

void ReplayWindow::insert_among_gaps(uint64_t number, uint64_t awaited) {
  if (number < end_) return missing_.remove(number);
  if (number > end_) missing_.add({end_, number});
  end_ = number + 1;
  const uint64_t width = std::clamp(end_ - std::min(awaited, end_), kLeastWidth, kMostWidth);
  if (end_ > width) forget_below(end_ - width);
}

void ReplayWindow::forget_below(uint64_t number) {
  begin_ = std::max(begin_, number);
  missing_.remove_below(begin_);
}

}  // namespace sluice::transport
