#pragma once

#include <optional>

#include "stack/transport/congestion/foreign_delay.hpp"
#include "stack/transport/congestion/round.hpp"

namespace sluice::transport {

// Tells a queue that Sluice has built from ForeignDelay. In a *drain* a sender nearly stops for a round or
// more, as in BBR's ProbeRTT. Other Sluice senders see the same delay and give way too, so what is left then
// is foreign. Windows are in bytes.
class Drain {
 public:
  static constexpr float kDeep = 1.0F / 8;

  struct Start {
    float factor;             // for the window
    float window_if_foreign;  // afterwards
  };
  struct Step {
    float window;
    bool found_more = false;  // foreign delay
    Duration least_round_trip{};
  };

  bool is_on() const { return window_before_ > 0; }

  // Call it at the end of every round.
  void observe(const Round& round, const DelayBounds& bounds, Time now);
  void on_clear_round(float window) {
    episode_ = {};
    peak_ = std::max(peak_, window);
  }
  void on_congestion(float factor, const Round& round, const DelayBounds& bounds);
  // Ends any drain, and returns the window from before it.
  float on_pause(float window);

  // Reasons to begin one: the base is in doubt, or the delay is above its limit and cuts do not help.
  std::optional<Start> checks_base(const Round& round, const DelayBounds& bounds, float window, bool may_join,
                                   Time now) const;
  std::optional<Start> doubts_cuts(Duration delay, float window, bool is_smallest, bool shares_foreign_queue);

  void begin(float window, float window_if_foreign, Time now);
  // Sets the foreign delay once it is known.
  Step on_round(Duration delay, const DelayBounds& bounds, ForeignDelay& foreign, float window, Time now);

 private:
  // The rounds since the delay passed its limit, or since a cut last helped.
  struct Episode {
    Duration delay{};  // zero if there is none
    float window = 0;
  };

  Episode episode_;
  Time began_{};
  Time base_seen_at_ = kNever;
  Duration known_minimum_ = kNever;
  float window_before_ = 0;
  float window_if_foreign_ = 0;
  float peak_ = 0;  // of the window, since the last drain
  uint8_t rounds_ = 0;
  uint8_t confirmations_ = 0;    // of the base, by drains in a row
  bool has_overflowed_ = false;  // a long queue has, since the last drain
  bool minimum_fell_ = false;    // in the last round
};

}  // namespace sluice::transport
