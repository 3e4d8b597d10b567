#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::nic {

// Whether a thread that computes shares the core. A yield gives that one a whole time slice, during which no
// rank of the host can send or receive. A thread that naps instead is let in again when it wakes.
class Crowding {
 public:
  bool is_crowded(Time now) const { return now < until_; }

  // Only a yield shows that the other has gone, so that is tried ever more rarely.
  void on_yield(Time began, Time ended) {
    if (ended - began < kTimeSlice) return;
    term_ = began - until_ < term_ ? std::min(2 * term_, kLongestTerm) : kFirstTerm;
    until_ = ended + term_;
  }

 private:
  static constexpr Duration kTimeSlice = 500us;
  // A single stall, as of a virtual machine, costs no more naps than this.
  static constexpr Duration kFirstTerm = 10ms;
  static constexpr Duration kLongestTerm = 1s;

  Duration term_{};
  Time until_{};
};

}  // namespace sluice::nic
