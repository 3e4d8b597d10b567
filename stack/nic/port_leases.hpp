#pragma once

#include <sys/types.h>

#include <deque>

#include "base/time.hpp"
#include "driver/ethernet.hpp"

namespace sluice::nic {

// Takes ports from the device for users. One that is given back stays its user's for a while, since peers may
// still send to it.
class PortLeases {
 public:
  static constexpr std::chrono::seconds kKeptFor{60};

  explicit PortLeases(EthernetDevice& device) : device_(device) {}

  // The user is left with at most `most_kept` unused ports, so that coming and going gains no more than
  // staying. Throws Error.
  uint16_t take(uid_t user, std::optional<PortRange> ports, size_t most_kept, uint16_t preferred = 0);
  void give_back(uid_t user, uint16_t port, Time now) { kept_.push_back({user, port, now + kKeptFor}); }
  void expire(Time now);

  size_t kept() const { return kept_.size(); }

 private:
  struct Kept {
    uid_t user;
    uint16_t port;
    Time until;
  };

  void trim(uid_t user, size_t most_kept);

  EthernetDevice& device_;
  std::deque<Kept> kept_;  // oldest first
};

}  // namespace sluice::nic
