#pragma once

#include <cstdint>

#include "stack/transport/congestion/controller.hpp"

namespace sluice::transport {

// A delay-based window in the manner of Swift (SIGCOMM 2020), moved once a round trip. It goes by the least
// delay of the round: a standing queue shows in every sample, and a host's hiccup does not.
class Swift {
 public:
  Swift(uint32_t packet_size, uint64_t first_number);

  uint64_t window() const { return static_cast<uint64_t>(window_); }
  Time paced_until() const { return paced_until_; }

  // A window smaller than the packet becomes a pause after it.
  void on_sent(uint32_t size, Time now, const RoundTrip& round_trip) {
    if (size > window()) [[unlikely]]
      pace(size, now, round_trip);
  }
  void on_limited() { round_.limited = true; }
  void on_lost() { round_.lost++; }
  AckOutcome on_ack(const AckEvent& ack, const RoundTrip& round_trip);

 private:
  struct Round {
    uint64_t ends_with = 0;  // the ack of this number, or of a later one
    Duration min_delay = kNever;
    unsigned acked = 0;
    unsigned lost = 0;
    bool limited = false;
  };

  void pace(uint32_t size, Time now, const RoundTrip& round_trip);
  double cut_factor(const Round& round, Duration min_rtt);
  void grow(const Round& round, uint32_t packet_size);

  double window_;
  Duration queue_target_;
  Round round_;
  double loss_share_ = 0;
  Time paced_until_{};
  Time pinned_since_ = kNever;
  bool starting_ = true;
  bool just_cut_ = false;
};

static_assert(CongestionController<Swift>);

}  // namespace sluice::transport
