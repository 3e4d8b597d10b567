#include "stack/transport/congestion/drain.hpp"

#include <utility>

namespace sluice::transport {
namespace {

constexpr float kJudgedAt = 0.75F;  // of an episode's first window
constexpr float kEroded = 0.6F;     // of the peak

// A sender that has taken Sluice's own queue for foreign drives the others off. So more foreign delay is
// believed only after a long drain, and is checked again before the others' drains can have ended.
constexpr int kPatientRounds = 16;
constexpr Duration kPatience = 60ms;
constexpr int kFirstCheckRounds = 5;

// Each confirmation doubles the time to the next check.
constexpr int kMostOfForeignDelay = 4;
constexpr int kMostConfirmations = 20;
constexpr Duration kLifeOfMinimum = 1s;

}  // namespace

void Drain::observe(const Round& round, const DelayBounds& bounds, Time now) {
  const Duration room = bounds.limit - bounds.base;
  const Duration level = bounds.base - bounds.minimum;
  // A queue that overflows may be all that a sender has ever seen.
  if ((round.delay <= bounds.minimum + (room - level) / 4 && !has_overflowed_) || base_seen_at_ == kNever)
    base_seen_at_ = now;
  minimum_fell_ = std::exchange(known_minimum_, bounds.minimum) - bounds.minimum > room / 8;
}

void Drain::on_congestion(float factor, const Round& round, const DelayBounds& bounds) {
  episode_ = {};
  has_overflowed_ |= round.lost > 0 && round.delay - bounds.base > bounds.base / 8;
  if (bounds.base > bounds.minimum) confirmations_ = 0;
  window_if_foreign_ = window_before_ *= factor;
}

float Drain::on_pause(float window) {
  episode_ = {};
  peak_ = 0;
  return is_on() ? std::exchange(window_before_, 0) : window;
}

// A sender that came late has never seen the queue empty. So it checks, and joins others whom it sees drain.
std::optional<Drain::Start> Drain::checks_base(const Round& round, const DelayBounds& bounds, float window,
                                               bool may_join, Time now) const {
  if (round.delay == kNever || !round.limited) return std::nullopt;
  const auto after = [&](int doublings) { return (kFirstCheckRounds << doublings) * round.delay; };
  const bool has_foreign_delay = bounds.base > bounds.minimum;
  Duration life = after(std::min<int>(confirmations_, kMostOfForeignDelay));
  if (!has_foreign_delay) life = std::max(life, std::min(after(confirmations_), kLifeOfMinimum));
  if (now - base_seen_at_ <= life && !(minimum_fell_ && may_join)) return std::nullopt;
  // Without a sign of foreign delay, it is enough to take away a little more than our own queue.
  return Start{
      has_foreign_delay || has_overflowed_ ? kDeep : std::max(0.75F * share(bounds.base, round.delay), kDeep),
      window};
}

// If the queue is Sluice's, all its senders cut, and the delay falls nearly as the windows do.
std::optional<Drain::Start> Drain::doubts_cuts(Duration delay, float window, bool is_smallest,
                                               bool shares_foreign_queue) {
  if (episode_.delay == Duration{}) {
    episode_ = {delay, window};
  } else if (const float factor = window / episode_.window; factor <= kJudgedAt || is_smallest) {
    if (delay > scaled(episode_.delay, std::min((1 + factor) / 2, 0.9F)))
      return Start{kDeep, episode_.window};
    episode_ = {delay, window};
  }
  // Each cut may help a little, and yet a sender that heeds only loss takes what we give up.
  if (shares_foreign_queue && window < kEroded * peak_) return Start{kDeep, peak_};
  return std::nullopt;
}

void Drain::begin(float window, float window_if_foreign, Time now) {
  began_ = now;
  rounds_ = 0;
  window_before_ = window;
  window_if_foreign_ = window_if_foreign;
}

Drain::Step Drain::on_round(Duration delay, const DelayBounds& bounds, ForeignDelay& foreign, float window,
                            Time now) {
  const bool is_ours = delay == kNever || delay <= bounds.ours;
  const Duration level = bounds.base - bounds.minimum;
  const bool is_patient = ++rounds_ < kPatientRounds && now - began_ < kPatience;
  if (minimum_fell_ || (!is_ours && delay < bounds.base - level / 4)) {
    if (!is_ours) foreign.set_level(delay);
    confirmations_ = 0;
    return {window * kDeep};
  }
  const bool is_known =
      is_ours || delay <= bounds.base + (level > 0ns ? level / 4 : foreign.allowance(bounds.minimum) / 2);
  if (!is_known && is_patient) return {std::min(window, window_before_ * kDeep)};

  const bool is_old = now - std::exchange(base_seen_at_, now) >= kLifeOfMinimum;
  foreign.set_level(is_ours ? Duration{} : delay);
  confirmations_ = is_known ? static_cast<uint8_t>(std::min(confirmations_ + 1, kMostConfirmations)) : 0;
  peak_ = is_ours ? window_before_ : window_if_foreign_;
  window_before_ = 0;
  has_overflowed_ = false;
  episode_ = {};
  return {peak_, !is_known, is_old && is_ours && delay != kNever ? delay : Duration{}};
}

}  // namespace sluice::transport
