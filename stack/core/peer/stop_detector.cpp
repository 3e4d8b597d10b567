#include "stack/core/peer/stop_detector.hpp"

#include <utility>

#include "base/format.hpp"

namespace sluice::core {
namespace {

// A traced peer that nobody can see may have died unnoticed, so its word alone holds only so long.
constexpr int kTimeoutsOnItsWord = 60;

}  // namespace

void StopDetector::on_seen(wire::ProcessState state, Time now, const Config& config) {
  using enum wire::ProcessState;
  if (state == kInDebugger || (state == kStopped && config.waits_for_stopped_peers)) {
    seen_stopped_ = now;
    by_debugger_ = state == kInDebugger;
  } else if (state != kUnknown) {
    seen_otherwise_ = now;
  }
}

std::optional<Time> StopDetector::extension(std::string_view peer, Time silent_since, Time now,
                                            const Config& config) {
  const Duration timeout = config.peer_timeout;
  if (now < seen_stopped_ + timeout) {
    if (!std::exchange(told_, true)) {
      config.report(fmt::format("peer {} is stopped {}; waiting until it runs again", peer,
                                by_debugger_ ? "in a debugger" : "by a signal"));
    }
    return seen_stopped_ + timeout;
  }
  const Duration longest = kTimeoutsOnItsWord * timeout;
  if (!traced_ || now < seen_otherwise_ + timeout / 2 || now >= silent_since + longest) return std::nullopt;
  if (!std::exchange(told_, true)) {
    config.report(
        fmt::format("peer {} runs under a debugger and does not answer; waiting for up to {:g} s, which is "
                    "{} times --peer-timeout",
                    peer, to_seconds(longest), kTimeoutsOnItsWord));
  }
  return std::min(now + timeout, silent_since + longest);
}

}  // namespace sluice::core
