#pragma once

#include <cstdint>

#include "stack/transport/path/round_trip.hpp"

namespace sluice::transport {

// Spreads a window over its round trip, in bursts. On a short path one burst holds the whole
// window, and nothing ever waits. A window of a few packets, or of less than one, becomes a pause after each.
class Pacer {
 public:
  bool allows(Time now) const { return now >= next_burst_; }

  // Data has had to wait, for this or for the window.
  void on_held(Time now) { has_timer_ = is_awaited_ = !allows(now); }
  Time deadline() const { return has_timer_ ? next_burst_ : kNever; }
  void on_timer(Time now) { has_timer_ &= !allows(now); }

  void on_sent(uint32_t size, Time now, uint64_t window, const RoundTrip& round_trip) {
    left_in_burst_ -= static_cast<int32_t>(size);
    if (left_in_burst_ <= 0 || kSmallWindow * size > window) [[unlikely]]
      end_burst(size, now, static_cast<double>(window), round_trip);
  }

 private:
  static constexpr uint64_t kSmallWindow = 4;  // packets

  void end_burst(uint32_t size, Time now, double window, const RoundTrip& round_trip);

  Time next_burst_{};
  int32_t left_in_burst_ = 0;
  bool has_timer_ = false;
  bool is_awaited_ = false;  // data has waited for this burst
};

}  // namespace sluice::transport
