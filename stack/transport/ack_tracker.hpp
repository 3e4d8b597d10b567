#pragma once

#include "stack/transport/replay_window.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::transport {

// When a packet was read, and how long it may have waited in the ring before that.
struct Arrival {
  Time now{};
  Duration ring_wait{};
  bool is_timed = false;   // so the wait is exact
  bool is_marked = false;  // by ECN
};

// How long an ack may wait for data to ride on.
struct AckPolicy {
  Duration max_delay = 8us;
  unsigned max_unacked = 10;
  // A packet that nobody waits for is still taken behind so many later ones.
  uint32_t lateness = 0;
};
// Where any send takes a system call, a bare ack costs as much as thirty full packets of a GSO batch.
inline constexpr AckPolicy kSparingAcks{40us, 256};

// Which packets have arrived, and when to say so.
class AckTracker {
 public:
  explicit AckTracker(uint64_t first_number) : seen_(first_number), cumulative_(first_number) {}

  bool is_fresh(uint64_t number) const { return seen_.is_fresh(number); }
  bool is_newest(uint64_t number) const { return number >= seen_.end(); }
  void on_packet(const wire::Header& header, Arrival arrival, AckPolicy policy = {});
  void on_duplicate_data() { saw_duplicate_ = true; }

  void shrink() { seen_.shrink(cumulative_); }

  // When an ack must leave even with no data to ride on.
  Time due() const { return due_; }

  // Fills in a header's ack fields, and writes the selective ack if there is a gap.
  void write(wire::Header& header, std::byte* sack, Time now);

 private:
  static constexpr Duration kUntilNextPoll = 1ns;

  uint16_t write_sack(std::byte* sack);

  ReplayWindow seen_;
  uint64_t cumulative_;  // every number below has arrived or was given up
  Time due_ = kNever;
  Range unreported_;       // the numbers of the packets that have come since the last ack lie in it
  uint64_t late_end_ = 0;  // of those that came behind a higher one
  Arrival newest_;         // of the highest of them
  uint16_t unacked_ = 0;
  int16_t unreported_marks_ = 0;
  bool saw_duplicate_ = false;
};

}  // namespace sluice::transport
