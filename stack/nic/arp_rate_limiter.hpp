#pragma once

#include <unordered_map>

#include "base/time.hpp"
#include "stack/net/ethernet_port.hpp"

namespace sluice::nic {

// How much ARP or neighbour discovery the clients of one user may cause. A request is broadcast, and under
// xdp one that has no answer takes an entry in the kernel's table, which the whole host shares.
class ArpRateLimiter {
 public:
  // So many requests at once, and then one each kRequestGap.
  static constexpr int kMaxRequests = 1024;
  static constexpr Duration kRequestGap = 5ms;
  // For so long, one request serves every packet for that neighbour.
  static constexpr Duration kRequestLife = 50ms;
  static constexpr size_t kMaxUnanswered = 64;
  // By then the kernel has given up on a neighbour.
  static constexpr Duration kTimeout = 4s;
  static constexpr Duration kLongestPause = 5ms;

  enum class Verdict { kAsk, kWait, kDrop };
  Verdict on_unknown(IpAddress next_hop, Time now);
  // Whether to ask again for a neighbour that is known.
  bool on_refresh(IpAddress next_hop, Time now);

  // At kMaxUnanswered, packets stay in their rings for a moment: a large job's first round would otherwise
  // lose most of them.
  bool is_paused(Time now) const { return now < paused_until_; }

  // Forgets the requests that are answered or old.
  void review(net::SharedPort& wire, Time now);

 private:
  bool charge(int burst, Time now);

  Time paused_until_{};
  Time paid_at_{};
  // When each next hop was last asked for.
  std::unordered_map<IpAddress, Time> unanswered_;
  std::unordered_map<IpAddress, Time> refreshed_;
};

}  // namespace sluice::nic
