#pragma once

#include <cstdint>

#include "base/time.hpp"

namespace sluice::transport {

// What one round trip has shown.
struct Round {
  uint64_t ends_with = 0;   // the ack of this number, or of a later one
  Duration delay = kNever;  // its least sample that was sure enough
  uint32_t acked = 0;       // packets, as are the next two
  uint32_t lost = 0;
  uint32_t marked = 0;
  uint32_t most_in_flight = 0;  // bytes
  bool limited = false;         // by the window or the pacing
  bool lost_behind_queue = false;
};

// What a round's delay is judged by. Each is a round trip.
struct DelayBounds {
  Duration minimum;
  Duration base;   // with no queue of ours
  Duration ours;   // the minimum with the longest queue that Sluice's own senders would keep
  Duration limit;  // above this, the window is cut
};

inline float share(Duration part, Duration whole) { return static_cast<float>(ratio(part, whole + 1ns)); }

}  // namespace sluice::transport
