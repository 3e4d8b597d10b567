#pragma once

#include "base/time.hpp"

namespace sluice {

// Decides when a rank that waits gives up its core. How long the last yield took shows who else is there.
class YieldPolicy {
 public:
  // `moved_at` is when anything last came or went.
  bool should_yield(Time now, Time moved_at) {
    if (just_yielded_) {
      const Duration away = now - yielded_at_;
      among_waiters_ = away > kLoneYield && away < kTimeSlice;
      // A thread that computes keeps the core for a whole slice, so a short wait is better spun away.
      if (away >= kTimeSlice) spin_until_ = now + kSpin;
    }
    just_yielded_ = among_waiters_
                        ? now > moved_at
                        : now - moved_at > kSpin && now - yielded_at_ > kBetweenYields && now > spin_until_;
    if (just_yielded_) yielded_at_ = now;
    return just_yielded_;
  }

 private:
  static constexpr Duration kSpin = 30us;  // so that a prompt answer costs no system call
  static constexpr Duration kBetweenYields = 5us;
  static constexpr Duration kLoneYield = 4us;
  static constexpr Duration kTimeSlice = 1ms;

  Time yielded_at_{};
  Time spin_until_{};
  bool just_yielded_ = false;
  bool among_waiters_ = false;
};

}  // namespace sluice
