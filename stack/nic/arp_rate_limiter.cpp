#include "stack/nic/arp_rate_limiter.hpp"

#include <algorithm>

namespace sluice::nic {

ArpRateLimiter::Verdict ArpRateLimiter::on_unknown(IpAddress next_hop, Time now) {
  if (const auto asked = unanswered_.find(next_hop); asked != unanswered_.end()) {
    if (now - asked->second < kRequestLife || !charge(kMaxRequests, now)) return Verdict::kWait;
    asked->second = now;
    return Verdict::kAsk;
  }
  if (unanswered_.size() == kMaxUnanswered || !charge(kMaxRequests, now)) return Verdict::kDrop;
  unanswered_.emplace(next_hop, now);
  if (unanswered_.size() == kMaxUnanswered) paused_until_ = now + kLongestPause;
  return Verdict::kAsk;
}

// Refreshing old neighbours must leave some of the budget for new ones.
bool ArpRateLimiter::on_refresh(IpAddress next_hop, Time now) {
  if (refreshed_.contains(next_hop) || !charge(kMaxRequests / 2, now)) return false;
  refreshed_.emplace(next_hop, now);
  return true;
}

void ArpRateLimiter::review(net::SharedPort& wire, Time now) {
  std::erase_if(refreshed_, [&](const auto& each) { return now - each.second >= kRequestLife; });
  std::erase_if(unanswered_, [&](const auto& each) {
    return now - each.second >= kTimeout || wire.is_resolved(each.first);
  });
  if (unanswered_.size() < kMaxUnanswered) paused_until_ = {};
}

bool ArpRateLimiter::charge(int burst, Time now) {
  const Time paid_at = std::max(paid_at_, now) + kRequestGap;
  if (paid_at - now > burst * kRequestGap) return false;
  paid_at_ = paid_at;
  return true;
}

}  // namespace sluice::nic
