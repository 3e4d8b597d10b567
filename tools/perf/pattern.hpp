#pragma once

#include <algorithm>
#include <vector>

#include "base/bytes.hpp"

namespace sluice::tools::perf {

// What --check has found.
struct Verdict {
  uint64_t payloads = 0;
  uint64_t wrong_payloads = 0;
  uint64_t wrong_bytes = 0;

  void count(uint64_t wrong) {
    ++payloads;
    wrong_payloads += wrong > 0 ? 1 : 0;
    wrong_bytes += wrong;
  }
};

// A missing or extra byte is a wrong one too.
inline uint64_t wrong_bytes_in(Bytes got, Bytes sent) {
  const size_t common = std::min(got.size(), sent.size());
  uint64_t wrong = std::max(got.size(), sent.size()) - common;
  if (common == 0 || std::memcmp(got.data(), sent.data(), common) == 0) return wrong;
  for (size_t i = 0; i < common; ++i) wrong += got[i] != sent[i] ? 1 : 0;
  return wrong;
}

// Noise that is the same on every host. Each payload is a piece of it that starts where its number says, so
// a stale or misplaced one shows, and the sender has nothing to fill in.
class Pattern {
 public:
  explicit Pattern(size_t size = 0) : words_((size + kStarts) / sizeof(uint64_t) + 1) {
    uint64_t state = 1;
    for (uint64_t& word : words_) {
      state = state * 6364136223846793005 + 1442695040888963407;
      word = state ^ state >> 32;
    }
  }

  // `offset + size` is at most the size that it was made for.
  Bytes payload(uint64_t number, size_t size, size_t offset = 0) const {
    return std::as_bytes(std::span(words_)).subspan(offset + number % kStarts, size);
  }

 private:
  static constexpr size_t kStarts = 4093;  // a prime, so that no window divides it

  std::vector<uint64_t> words_;
};

}  // namespace sluice::tools::perf
