#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace sluice::security {

// Which of the latest packet numbers have arrived: a ring of words, as in RFC 6479.
class ReplayWindow {
 public:
  static constexpr uint64_t kWords = 32;

  explicit ReplayWindow(uint64_t first_number) : end_(first_number), top_word_(first_number / 64) {}

  // One past the highest number seen.
  uint64_t end() const { return end_; }

  // The bits of numbers index * 64 and up; none for a word outside the window.
  uint64_t word(uint64_t index) const { return top_word_ - index < kWords ? words_[index % kWords] : 0; }

  bool contains(uint64_t number) const { return (word(number / 64) >> (number % 64) & 1) != 0; }

  // False for a number seen before, and for one too old to tell.
  bool is_fresh(uint64_t number) const {
    return number >= end_ || (top_word_ - number / 64 < kWords && !contains(number));
  }

  // The number must be fresh.
  void insert(uint64_t number) {
    const uint64_t index = number / 64;
    if (index > top_word_) {
      for (uint64_t step = std::min(index - top_word_, kWords); step > 0; step--) {
        words_[(top_word_ + step) % kWords] = 0;
      }
      top_word_ = index;
    }
    words_[index % kWords] |= uint64_t{1} << (number % 64);
    end_ = std::max(end_, number + 1);
  }

 private:
  uint64_t end_;
  uint64_t top_word_;
  std::array<uint64_t, kWords> words_{};
};

}  // namespace sluice::security
