#pragma once

#include <cstdint>

#include "stack/transport/path/round_trip.hpp"

namespace sluice::transport {

// A delay-based window in the manner of Swift (SIGCOMM 2020), moved once a round trip. It goes by the least
// delay of the round: a standing queue shows in every sample, and a host's hiccup does not.
class Congestion {
 public:
  Congestion(uint32_t packet_size, uint64_t first_number);

  uint64_t window() const { return static_cast<uint64_t>(window_); }
  bool allows(uint64_t in_flight, Time now) const { return in_flight < window() && now >= paced_until_; }
  Time paced_until() const { return paced_until_; }

  // A window smaller than the packet becomes a pause after it.
  void on_sent(uint32_t size, Time now, const RoundTrip& round_trip) {
    if (size > window()) [[unlikely]]
      pace(size, now, round_trip);
  }
  void on_limited() { round_.limited = true; }
  void on_lost() { round_.lost++; }

  struct Ack {
    uint64_t newest = 0;       // the highest number that it acknowledged
    uint64_t next_number = 0;  // of our next packet
    unsigned packets = 0;
    RoundTripSample sample;
  };
  // True if the window was cut.
  bool on_ack(const Ack& ack, RoundTrip& round_trip, uint32_t packet_size, Time now);

 private:
  struct Round {
    uint64_t ends_with = 0;  // the ack of this number, or of a later one
    Duration least_delay = kNever;
    unsigned acked = 0;
    unsigned lost = 0;
    bool limited = false;
  };

  void pace(uint32_t size, Time now, const RoundTrip& round_trip);
  double cut_factor(const Round& round, Duration least);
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

}  // namespace sluice::transport
