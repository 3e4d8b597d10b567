#include "tools/perf/monitor.hpp"

#include <unistd.h>

#include <utility>

#include "tools/perf/signals.hpp"

namespace sluice::tools::perf {
namespace {

uint64_t drops_in(const Counters& counters) {
  uint64_t drops = 0;
  counters.for_each([&](std::string_view name, uint64_t value) {
    if (name.starts_with("drop_")) drops += value;
  });
  return drops;
}

}  // namespace

Monitor::Monitor(const Plan& plan, Role& role, ControlChannel* control)
    : plan_(plan), role_(role), control_(control), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Monitor::check(Time time) {
  next_check_ = time + kInterval;
  const bool has_input = control_ != nullptr && control_->has_input();
  // While a sender runs, the other end speaks only of failure.
  if (has_input && !plan_.trials.empty()) control_->receive();
  should_end_ = has_input || got_signal();
  if (!plan_.quiet && time - shown_at_ >= 1s) show_status(time);
}

void Monitor::show_status(Time time) {
  const Counters counters = role_.state().counters;
  const Counters before = std::exchange(shown_, counters);
  const double seconds = to_seconds(time - std::exchange(shown_at_, time));
  const auto rate = [&](uint64_t Counters::* counter) {
    return static_cast<double>(counters.*counter - before.*counter) / seconds;
  };
  const std::string status =
      plan_.settings.shm
          ? fmt::format("tx {:.3f} M messages/s, rx {:.3f} M messages/s", rate(&Counters::tx_messages) / 1e6,
                        rate(&Counters::rx_messages) / 1e6)
          : fmt::format("tx {:.3f} Mpps {:.2f} Gb/s, rx {:.3f} Mpps {:.2f} Gb/s, {} resent, {} dropped",
                        rate(&Counters::tx_frames) / 1e6, rate(&Counters::tx_bytes) * 8 / 1e9,
                        rate(&Counters::rx_frames) / 1e6, rate(&Counters::rx_bytes) * 8 / 1e9,
                        counters.retransmits - before.retransmits, drops_in(counters) - drops_in(before));
  clear_status();
  // On a terminal the cursor stays at the start, so that a message from below does not join the line.
  std::fputs(fmt::format("{} s: {}{}", (time - started_at_) / 1s, status, on_terminal_ ? '\r' : '\n').c_str(),
             stderr);
  is_showing_ = on_terminal_;
}

void Monitor::clear_status() {
  if (std::exchange(is_showing_, false)) std::fputs("\033[K", stderr);
}

}  // namespace sluice::tools::perf
