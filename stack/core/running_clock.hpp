#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::core {

// Time that passes only while the endpoint runs, so that a suspended job does not find all its peers silent.
class RunningClock {
 public:
  // An endpoint that runs is polled far more often than this.
  static constexpr Duration kLongestStep = 100ms;
  static constexpr Duration kLongestStepAtRest = 500ms;

  Time now() const { return now_; }

  // For an endpoint that rests, and may be polled only so often.
  void allow_steps_of(Duration step) { longest_step_ = std::clamp(step, kLongestStep, kLongestStepAtRest); }

  Time advance(Time wall) {
    now_ += std::clamp(wall - wall_, Duration{}, longest_step_);
    wall_ = wall;
    return now_;
  }

  // When to advance next, in wall time, so as not to miss `deadline`.
  Time wall_time_of(Time deadline) const {
    return wall_ + std::clamp(deadline - now_, Duration{}, longest_step_);
  }

 private:
  Duration longest_step_ = kLongestStep;
  Time wall_{};
  Time now_{};
};

}  // namespace sluice::core
