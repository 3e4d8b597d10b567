#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::transport {

// Whether packets invite ECN marks. Some firewalls drop those that do (RFC 9000, 13.4.2), so after a long
// silence both ends do without, for a time that doubles.
class EcnUse {
 public:
  bool is_on() const { return !is_suspended() && !peer_has_suspended_; }
  bool is_suspended() const { return suspended_until_ != Time{}; }

  void on_silence(Time now) {
    if (is_suspended()) return;
    suspended_until_ = now + (1 << doublings_) * 1s;
    doublings_ = std::min<uint8_t>(doublings_ + 1, kMostDoublings);
  }
  void on_timer(Time now) {
    if (now >= suspended_until_) suspended_until_ = {};
  }
  void set_peer_has_suspended(bool has) { peer_has_suspended_ = has; }

 private:
  static constexpr uint8_t kMostDoublings = 6;

  Time suspended_until_{};
  uint8_t doublings_ = 0;
  bool peer_has_suspended_ = false;
};

}  // namespace sluice::transport
