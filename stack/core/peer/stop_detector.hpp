#pragma once

#include "stack/core/config.hpp"

namespace sluice::core {

// Decides whether a silent peer is only stopped, and so is waited for past the timeout. The evidence is the
// peer's own word that it is traced, and what can be seen of its process on its host.
class StopDetector {
 public:
  // The pause between two looks at the process.
  static Duration interval(const Config& config) { return config.peer_timeout / 16; }

  bool is_traced() const { return traced_; }
  void set_traced(bool traced) { traced_ = traced; }

  Time next_check(Time silent_since, const Config& config) const {
    return std::max(silent_since + config.peer_timeout / 4, checked_at_ + interval(config));
  }
  void on_check(Time now) { checked_at_ = now; }
  void on_seen(wire::ProcessState state, Time now, const Config& config);

  // For when the timeout has run out: until when to go on waiting, if at all. The first time, it tells the
  // user.
  std::optional<Time> extension(std::string_view peer, Time silent_since, Time now, const Config& config);

 private:
  Time checked_at_ = kLongAgo;
  Time seen_stopped_ = kLongAgo;
  Time seen_otherwise_ = kLongAgo;
  bool by_debugger_ = false;
  bool traced_ = false;
  bool told_ = false;
};

}  // namespace sluice::core
