#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::transport {

// Without timestamps, a round trip is known only within bounds.
struct RoundTripSample {
  Duration total{};        // from our send to our reading of the ack
  Duration network{};      // at least this much of it was spent between the hosts
  Duration ring_wait{};    // and up to this much more in their receive queues
  Duration uncertainty{};  // the part of that which no timestamp has confirmed
};

class RoundTrip {
 public:
  bool known() const { return minimum_ != kNever; }
  Duration minimum() const { return minimum_; }
  Duration smoothed() const { return smoothed_; }
  Duration latest() const { return latest_; }
  // What waits in rings usually add to that.
  Duration host_delay() const { return host_delay_; }

  // A rank that was computing must not slow down the repair of the next loss, so waits in rings are kept
  // apart.
  void add(const RoundTripSample& sample) {
    host_delay_ += (std::min(sample.ring_wait, kMaxHostDelay) - host_delay_) / 8;
    const bool first = !known();
    minimum_ =
        std::min(minimum_, std::max(sample.total - (sample.ring_wait - sample.uncertainty), Duration{}));
    latest_ = std::min(std::max(sample.network, minimum_), kLongest);
    smoothed_ = first ? latest_ : smoothed_ + (latest_ - smoothed_) / 8;
    if (sample.total < smoothed_ / 8) smoothed_ = 8 * sample.total;
  }

  // The route may have become longer.
  void raise_minimum(Duration least) { minimum_ = std::max(minimum_, least); }

 private:
  static constexpr Duration kLongest = 1s;
  static constexpr Duration kMaxHostDelay = 400us;

  Duration host_delay_{};
  Duration minimum_ = kNever;
  Duration smoothed_ = 500us;
  Duration latest_ = smoothed_;
};

}  // namespace sluice::transport
