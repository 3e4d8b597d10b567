#pragma once

#include <cstdint>

#include "stack/transport/congestion/controller.hpp"
#include "stack/transport/congestion/drain.hpp"
#include "stack/transport/congestion/restart.hpp"

namespace sluice::transport {

// A delay-based window in the manner of Swift (SIGCOMM 2020), judged once a round trip. It goes by the least
// delay of the round: a standing queue shows in every sample, and a host's hiccup does not. It also heeds ECN
// marks, and loss behind a queue. Delay that cuts do not remove is left to a Drain.
class Swift {
 public:
  Swift(uint32_t packet_size, uint64_t first_number);

  uint64_t window() const { return static_cast<uint64_t>(window_); }

  void on_sent(uint32_t size, uint64_t in_flight, Time now, const RoundTrip& round_trip) {
    if (restart_.is_due(now)) [[unlikely]]
      restart(in_flight, now, round_trip);
    round_.most_in_flight = std::max(round_.most_in_flight, static_cast<uint32_t>(in_flight + size));
  }
  void on_limited() { round_.limited = true; }
  // What was sent before a cut says nothing of the window after it.
  void on_lost(uint64_t number) { round_.lost += number >= cut_number_ ? 1 : 0; }
  AckOutcome on_ack(const AckEvent& ack, const RoundTrip& round_trip);
  void take_foreign_delay_of(const Swift& other) { foreign_ = other.foreign_; }

 private:
  // What the end of a round is judged by.
  struct Situation {
    const Round& round;
    const RoundTrip& round_trip;
    const AckEvent& ack;
    DelayBounds bounds;
  };

  DelayBounds bounds(const RoundTrip& round_trip) const;
  [[gnu::noinline]] AckOutcome end_round(const AckEvent& ack, const RoundTrip& round_trip);
  [[gnu::noinline]] AckOutcome judge(const Round& round, const AckEvent& ack, const RoundTrip& round_trip);
  float congestion_factor(const Situation& now) const;
  bool on_congestion(float factor, const Situation& now);
  AckOutcome on_delay(const Situation& now);
  void cut(float factor, const Situation& now);
  void grow(const Situation& now);
  void grow_fast(const AckEvent& ack, const RoundTrip& round_trip);
  void begin_drain(Drain::Start start, const Situation& now);
  AckOutcome go_on_draining(const Situation& now);
  void drain_to(float window);
  [[gnu::cold]] void restart(uint64_t in_flight, Time now, const RoundTrip& round_trip);

  float packet_size_;
  float window_;
  float gain_ = 1;  // the share by which it may grow in this round
  float loss_share_ = 0;
  float marked_share_ = 0;
  int8_t calm_rounds_;  // since the last cut
  bool just_cut_ = false;
  uint64_t cut_number_ = 0;  // of the first packet after that
  Duration target_;          // the queue of our own that we accept
  Round round_;
  ForeignDelay foreign_;
  Drain drain_;
  Restart restart_;
};

static_assert(CongestionController<Swift>);

}  // namespace sluice::transport
