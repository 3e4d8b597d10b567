#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/counters.hpp"
#include "stack/net/frames.hpp"

namespace sluice::net {

// The next hops that this port has sent to, and the packets that wait for their address. Only sending adds an
// entry, and both are bounded, so nothing on the wire can make them grow without end.
class Neighbours {
 public:
  static constexpr size_t kMaxEntries = 1 << 16;
  static constexpr size_t kMaxWaiting = 256;

  Neighbours(HostAddress self, Counters& counters) : self_(self), counters_(counters) {}

  // Null while the next hop is unresolved. Valid until the next call of wait().
  const HeaderTemplate* find(IpAddress next_hop) {
    if (last_ == nullptr || next_hop != last_hop_) remember(next_hop);
    return last_;
  }

  // Keeps a copy of the packet, in place of an earlier one for the same two ports.
  void wait(IpAddress next_hop, const PacketBuffer& packet);

  // Takes note of a neighbour that has been asked for. Returns the frames that waited for it, ready to send.
  std::vector<Frame> learn(HostAddress neighbour);

 private:
  struct Waiting {
    IpAddress next_hop;
    uint16_t local_port;
    SocketAddress peer;
    Frame frame;  // with room for its headers
  };

  void remember(IpAddress next_hop);

  HostAddress self_;
  Counters& counters_;
  std::unordered_map<IpAddress, std::optional<HeaderTemplate>> entries_;
  std::deque<Waiting> waiting_;  // oldest first
  IpAddress last_hop_;
  const HeaderTemplate* last_ = nullptr;
};

}  // namespace sluice::net
