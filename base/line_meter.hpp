#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.hpp"

namespace sluice {

// Keeps the queue in a NIC short, as Linux's byte queue limits do, by reckoning how far the line has come. An
// ack would wait in that queue behind all the data, and its peer would take that for congestion.
class LineMeter {
 public:
  LineMeter() = default;  // for a line of unknown speed, which is never full
  explicit LineMeter(uint32_t megabits) : megabits_(megabits) {}

  bool is_on() const { return megabits_ > 0; }
  // When the next burst may be handed over.
  Time free_at() const {
    return is_on() ? idle_at_ - std::max(kLeastQueue, time_for(kLeastBytes)) : kLongAgo;
  }

  // With the preamble, the check sequence and the gap of each frame.
  void on_sent(uint64_t frames, uint64_t bytes, Time now) {
    if (is_on()) idle_at_ = std::max(idle_at_, now) + time_for(bytes + frames * kFraming);
  }

 private:
  // Enough to last while the sender does other things.
  static constexpr Duration kLeastQueue = 3us;
  static constexpr uint64_t kLeastBytes = 32 * 1024;
  static constexpr uint64_t kFraming = 24;

  Duration time_for(uint64_t bytes) const { return Duration(bytes * 8000 / megabits_); }

  uint32_t megabits_ = 0;
  Time idle_at_{};
};

}  // namespace sluice
