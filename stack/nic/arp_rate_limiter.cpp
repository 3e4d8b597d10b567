#include "stack/nic/arp_rate_limiter.hpp"

#include <algorithm>

namespace sluice::nic {

ArpRateLimiter::Verdict ArpRateLimiter::on_unknown(uint32_t next_hop, Time now) {
  if (const auto asked = unanswered_.find(next_hop); asked != unanswered_.end()) {
    if (now - asked->second < kLately || !charge(kMaxAsks, now)) return Verdict::kWait;
    asked->second = now;
    return Verdict::kAsk;
  }
  if (unanswered_.size() == kMaxUnanswered || !charge(kMaxAsks, now)) return Verdict::kDrop;
  unanswered_.emplace(next_hop, now);
  if (unanswered_.size() == kMaxUnanswered) paused_until_ = now + kLongestPause;
  return Verdict::kAsk;
}

// Doubts about old neighbours must leave some of the budget for new ones.
bool ArpRateLimiter::on_doubt(uint32_t next_hop, Time now) {
  if (doubted_.contains(next_hop) || !charge(kMaxAsks / 2, now)) return false;
  doubted_.emplace(next_hop, now);
  return true;
}

void ArpRateLimiter::review(net::SharedPort& wire, Time now) {
  std::erase_if(doubted_, [&](const auto& each) { return now - each.second >= kLately; });
  std::erase_if(unanswered_, [&](const auto& each) {
    return now - each.second >= kTimeout || wire.knows_way_to(each.first);
  });
  if (unanswered_.size() < kMaxUnanswered) paused_until_ = {};
}

bool ArpRateLimiter::charge(int burst, Time now) {
  const Time paid_at = std::max(paid_at_, now) + kAskGap;
  if (paid_at - now > burst * kAskGap) return false;
  paid_at_ = paid_at;
  return true;
}

}  // namespace sluice::nic
