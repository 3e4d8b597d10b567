#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice {

// Decides how long an alert progress thread sleeps. A tick takes the core from the application for some
// tens of microseconds, so ticks grow rare while the application moves its messages itself.
class TickPolicy {
 public:
  static constexpr Duration kTick = 1ms;
  static constexpr Duration kSlowTick = 10ms;

  explicit TickPolicy(Time now) : helped_at_(now) {}

  // The thread has moved messages in the application's place, or was called.
  void on_help(Time now) { helped_at_ = now; }

  // `started` says that the application began an operation during the last sleep. Only a short sleep shows
  // whether it then stops polling for a few milliseconds, so one follows each long sleep.
  Duration next(Time now, bool started) {
    const bool looks_again = started && last_ > kTick;
    return last_ = looks_again ? kTick : std::clamp((now - helped_at_) / kTimePerSleep, kTick, kSlowTick);
  }

 private:
  // So help that comes late costs about the share of the time that the ticks would have.
  static constexpr int kTimePerSleep = 32;

  Time helped_at_;
  Duration last_ = kTick;
};

}  // namespace sluice
