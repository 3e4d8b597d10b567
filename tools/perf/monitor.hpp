#pragma once

#include "base/clock.hpp"
#include "tools/perf/control_channel.hpp"
#include "tools/perf/role.hpp"

namespace sluice::tools::perf {

// Looks after all that a measuring loop has no time for: signals, the control channel and the live
// statistics.
class Monitor {
 public:
  static constexpr Duration kInterval = 10ms;

  // `control` may be null.
  Monitor(const Plan& plan, Role& role, ControlChannel* control);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() { clear_status(); }

  // One comparison, but for once in kInterval. A sender gets an Error if the other end has failed.
  bool should_end(Time time) {
    if (time >= next_check_) [[unlikely]]
      check(time);
    return should_end_;
  }

  // Makes room on a terminal for other output.
  void clear_status();

 private:
  void check(Time time);
  void show_status(Time time);

  const Plan& plan_;
  Role& role_;
  ControlChannel* control_;
  bool should_end_ = false;
  Time next_check_{};

  Time started_at_ = steady_now();
  Time shown_at_ = started_at_;
  Counters shown_;
  bool on_terminal_;
  bool is_showing_ = false;
};

}  // namespace sluice::tools::perf
