#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.hpp"

namespace sluice::transport {

// Measures the bandwidth-delay product that is in use: the most bytes that have lately crossed, either way,
// within one round trip.
class PipeMeter {
 public:
  uint32_t bytes() const { return most_; }

  bool is_round_over(Time now) const { return now >= round_ends_; }
  void begin_round(Time until) {
    round_ends_ = until;
    most_ -= most_ / 16;
    in_round_ = 0;
  }
  void add(uint64_t bytes) {
    in_round_ = static_cast<uint32_t>(std::min<uint64_t>(in_round_ + bytes, kMost));
    most_ = std::max(most_, in_round_);
  }

 private:
  static constexpr uint32_t kMost = 128 << 20;

  Time round_ends_{};
  uint32_t in_round_ = 0;
  uint32_t most_ = 0;
};

}  // namespace sluice::transport
