#pragma once

#include <sys/types.h>

#include <deque>
#include <unordered_map>

#include "base/time.hpp"
#include "driver/ethernet.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::nic {

// Takes ports of the device for users. One that is given back stays its user's for a while, since peers may
// still send to it.
class PortLeases {
 public:
  static constexpr std::chrono::seconds kKeptFor{60};

  explicit PortLeases(EthernetDevice& device) : device_(device) {}

  // The user is left with at most `most_kept` unused ports, so that coming and going gains no more than
  // staying. Throws Error.
  uint16_t take(uid_t user, std::optional<PortRange> ports, size_t most_kept, uint16_t preferred = 0);
  // The port of a token that this daemon or an earlier one has given. Throws Error, and then leaves the
  // token to the caller.
  uint16_t take_again(uid_t user, Descriptor& token, size_t most_kept);
  void give_back(uid_t user, uint16_t port, Time now) { kept_.push_back({user, port, now + kKeptFor}); }
  void expire(Time now);

  // The socket that holds the port. Whoever has it can take the port again.
  const Descriptor& token(uint16_t port) const { return tokens_.at(port); }
  size_t kept() const { return kept_.size(); }

 private:
  struct Kept {
    uid_t user;
    uint16_t port;
    Time until;
  };

  void trim(uid_t user, size_t most_kept);
  void release(uint16_t port);

  EthernetDevice& device_;
  std::unordered_map<uint16_t, Descriptor> tokens_;
  std::deque<Kept> kept_;  // oldest first
};

}  // namespace sluice::nic
