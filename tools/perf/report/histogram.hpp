#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "base/time.hpp"

namespace sluice::tools::perf {

struct Percentile {
  const char* name;
  double microseconds;
};

// Takes any number of times in fixed memory, each to a part in a thousand.
class Histogram {
 public:
  void add(Duration time) {
    const auto nanoseconds = static_cast<uint64_t>(time.count());
    const uint64_t dropped = std::bit_width(nanoseconds >> (kBits + 1));
    ++buckets_[(dropped << kBits) + (nanoseconds >> dropped)];
    ++count_;
  }

  // From "min" to "max", each multiplied by `scale`. NaN if no time was added.
  std::vector<Percentile> percentiles(double scale) const;

 private:
  static constexpr int kBits = 10;

  uint64_t nanoseconds_at(uint64_t rank) const;

  std::vector<uint64_t> buckets_ = std::vector<uint64_t>(64 << kBits);
  uint64_t count_ = 0;
};

}  // namespace sluice::tools::perf
