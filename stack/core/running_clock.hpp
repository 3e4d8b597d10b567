#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::core {

// Time that passes only while the endpoint runs, so that a suspended job does not find all its peers silent.
class RunningClock {
 public:
  // An endpoint that runs is polled far more often than this.
  static constexpr Duration kLongestStep = 100ms;

  Time now() const { return now_; }

  Time advance(Time wall) {
    now_ += std::clamp(wall - wall_, Duration{}, kLongestStep);
    wall_ = wall;
    return now_;
  }

  // When to advance next, in wall time, so as not to miss `deadline`.
  Time wall_time_of(Time deadline) const {
    return wall_ + std::clamp(deadline - now_, Duration{}, kLongestStep);
  }

 private:
  Time wall_{};
  Time now_{};
};

}  // namespace sluice::core
