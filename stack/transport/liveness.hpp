#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::transport {

struct Timeouts {
  Duration peer_timeout = 60s;
  Duration heartbeat = 1s;         // the pause after which an idle link is tested
  Duration max_probe_gap = 250ms;  // however long the round trip seems to be
};

// Times the probes to a peer that owes an answer (QUIC's PTO), and the deadline at which it is lost.
class Liveness {
 public:
  // After a refusal from the peer's host. A live peer answers well within it, so a forged one does no harm.
  static constexpr Duration kSuspectTimeout = 1s;

  bool is_waiting() const { return waiting_since_ != kNever; }
  Time waiting_since() const { return waiting_since_; }
  Time last_answer() const { return last_answer_; }
  bool is_suspect() const { return suspect_since_ != kNever; }
  Duration silence(Time now) const {
    return is_waiting() ? now - std::max(waiting_since_, last_answer_) : Duration{};
  }
  // Silent for longer than loss or a busy rank would explain.
  bool is_overdue(Time now) const { return silence(now) > kOverdue; }
  bool answered_lately(Time now, const Timeouts& timeouts) const {
    return now - last_answer_ < timeouts.peer_timeout / 2;
  }

  void on_sent(Time now) {
    waiting_since_ = std::min(waiting_since_, now);
    last_event_ = now;
  }
  void on_probe_due() { unanswered_ = std::min(unanswered_ + 1, kMaxDoublings); }
  // Puts off the deadline, unless the peer is suspect.
  void extend(Time until) { extended_until_ = until; }
  void suspect(Time now) { suspect_since_ = std::min(suspect_since_, now); }

  void on_answer(Time now) {
    unanswered_ = 0;
    last_answer_ = now;
    last_event_ = std::max(last_event_, now);  // an ack may be applied after a later send
    suspect_since_ = kNever;
  }
  // Answers alone do not stop the clock: a path may pass probes and no data.
  void on_progress(Time now, bool more_is_owed) { waiting_since_ = more_is_owed ? now : kNever; }

  Time probe_time(Duration first_gap, const Timeouts& timeouts) const {
    const Duration longest = std::min(timeouts.max_probe_gap, is_suspect() ? kSuspectProbeGap : kNever);
    return last_event_ + std::min(first_gap * (int64_t{1} << unanswered_), longest);
  }
  Time heartbeat_time(const Timeouts& timeouts) const {
    return is_suspect() ? suspect_since_ : last_event_ + timeouts.heartbeat;
  }
  // For a link that gets no heartbeats.
  Time idle_deadline(const Timeouts& timeouts) const { return last_event_ + timeouts.peer_timeout; }
  void on_idle_timeout(Time now) { last_event_ = now; }
  Time peer_deadline(const Timeouts& timeouts) const {
    if (!is_waiting()) return kNever;
    return std::min(std::max(waiting_since_ + timeouts.peer_timeout, extended_until_),
                    is_suspect() ? suspect_since_ + kSuspectTimeout : kNever);
  }

 private:
  static constexpr Duration kOverdue = 50ms;
  static constexpr int kMaxDoublings = 20;
  static constexpr Duration kSuspectProbeGap = 20ms;

  Time waiting_since_ = kNever;
  Time suspect_since_ = kNever;
  Time last_event_{};
  Time extended_until_{};
  Time last_answer_ = -24h;
  int unanswered_ = 0;
};

}  // namespace sluice::transport
