#pragma once

#include "base/clock.hpp"
#include "tools/perf/line.hpp"
#include "tools/perf/side.hpp"

namespace sluice::tools::perf {

// Looks after all that a measuring loop has no time for: signals, the line and the live statistics.
class Watch {
 public:
  static constexpr Duration kInterval = 10ms;

  // `line` may be null.
  Watch(const Plan& plan, Side& side, Line* line);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { clear_status(); }

  // One comparison, but for once in kInterval. A sender gets an Error if the other end has failed.
  bool should_end(Time time) {
    if (time >= next_look_) [[unlikely]]
      look(time);
    return should_end_;
  }

  // Makes room on a terminal for other output.
  void clear_status();

 private:
  void look(Time time);
  void show_status(Time time);

  const Plan& plan_;
  Side& side_;
  Line* line_;
  bool should_end_ = false;
  Time next_look_{};

  Time started_at_ = steady_now();
  Time shown_at_ = started_at_;
  Counters shown_;
  bool on_terminal_;
  bool is_showing_ = false;
};

}  // namespace sluice::tools::perf
