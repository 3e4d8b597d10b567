#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice {

// Decides when a rank that waits gives up its core. A yield costs next to nothing on a core of its own, is
// needed at once among other waiting ranks, and loses a whole time slice to a thread that computes. So the
// spin before it grows while answers come during the spin, and shrinks while yields find others to run.
class Waiting {
 public:
  // `moved_at` is when anything last came or went.
  bool should_yield(Time now, Time moved_at) {
    if (just_yielded_) {
      learn_from_yield(now - since_);
      since_ = now;
    } else if (moved_at > since_) {
      spin_ = std::min(spin_ + spin_ / 4 + kSpinStep, kLongestSpin);
      since_ = moved_at;
    }
    just_yielded_ = now > moved_at && now - since_ >= spin_;
    if (just_yielded_) since_ = now;
    return just_yielded_;
  }

 private:
  static constexpr Duration kSpinStep = 250ns;
  static constexpr Duration kShortSpin = 20us;
  static constexpr Duration kLongestSpin = 200us;
  static constexpr Duration kLoneYield = 4us;  // one that takes longer let someone else run
  static constexpr Duration kTimeSlice = 1ms;

  void learn_from_yield(Duration away) {
    const bool among_waiters = away > kLoneYield && away < kTimeSlice;
    spin_ = among_waiters ? spin_ / 8 : std::max(spin_ / 2, kShortSpin);
  }

  Time since_{};  // the start of this spin, or of the yield
  Duration spin_ = kShortSpin;
  bool just_yielded_ = false;
};

}  // namespace sluice
