#pragma once

#include "base/time.hpp"

namespace sluice {

// Decides when a rank that waits gives up its core. Alone on a core it spins for long enough that a prompt
// answer costs no system call. Once a yield shows that others want the core, it yields at every empty poll.
class Waiting {
 public:
  // `moved_at` is when a frame last came or went.
  bool should_yield(Time now, Time moved_at) {
    if (just_yielded_) crowded_ = now - yielded_at_ > kLoneYield;
    just_yielded_ = crowded_ ? now > moved_at : now - moved_at > kSpin && now - yielded_at_ > kBetweenYields;
    if (just_yielded_) yielded_at_ = now;
    return just_yielded_;
  }

 private:
  static constexpr Duration kSpin = 30us;
  static constexpr Duration kBetweenYields = 5us;
  static constexpr Duration kLoneYield = 4us;  // a yield that takes longer let someone else run

  Time yielded_at_{};
  bool just_yielded_ = false;
  bool crowded_ = false;
};

}  // namespace sluice
