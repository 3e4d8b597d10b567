#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "stack/transport/congestion/round.hpp"
#include "stack/transport/path/round_trip.hpp"

namespace sluice::transport {

// A window that was not in use is no evidence (RFC 2861). After a pause, the queue that it held is gone, and
// the rest fades. If the last restart lost packets, as when all start at once, the next ones start lower.
class Restart {
 public:
  bool is_due(Time now) const { return now >= stale_at_; }
  bool is_recent() const { return rounds_ <= kRecentRounds; }

  void on_round() { rounds_ += is_recent() ? 1 : 0; }
  void on_use(Time now, const RoundTrip& round_trip) { stale_at_ = now + time_to_stale(round_trip); }
  // The part of the window that was in no queue.
  void set_pipe(float bytes) { pipe_ = bytes; }
  void limit_pipe(float bytes) { pipe_ = std::min(pipe_, bytes); }
  void on_loss(float window) {
    if (is_recent()) limit_ = window / 2;
  }

  // Returns the window to go on with. `initial` is that of a new path.
  float restart(float window, float initial, Time now, const RoundTrip& round_trip) {
    const Duration stale = time_to_stale(round_trip);
    const Duration unused = now - stale_at_ + (window <= pipe_ ? stale : Duration{});
    pipe_ = std::min(pipe_, window);
    const float faded = pipe_ * std::exp2(-share(unused, std::max(stale, kHalfLife)));
    pipe_ = std::max(faded, std::min(pipe_, kKeptWindows * initial));
    limit_ = std::max(limit_ * kLimitGrowth, initial / 8);
    stale_at_ = now + stale;
    rounds_ = 0;
    return std::min({window, std::max(pipe_, initial), limit_});
  }

 private:
  static constexpr int kRecentRounds = 4;
  static constexpr Duration kHalfLife = 10ms;
  // Initial ones. A message of 64 KiB then still leaves within its send.
  static constexpr float kKeptWindows = 3;
  static constexpr float kLimitGrowth = 1.125F;

  static Duration time_to_stale(const RoundTrip& round_trip) {
    return std::max<Duration>(4 * (round_trip.smoothed() + round_trip.host_delay()), 200us);
  }

  Time stale_at_ = kNever;
  float pipe_ = 0;
  float limit_ = std::numeric_limits<float>::infinity();
  uint8_t rounds_ = 0;
};

}  // namespace sluice::transport
