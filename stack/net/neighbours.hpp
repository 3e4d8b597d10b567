#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/counters.hpp"
#include "stack/net/frames.hpp"

namespace sluice::net {

// The next hops that this port has sent to, and the packets that wait for ARP. Only sending adds an entry,
// and both are bounded, so nothing on the wire can make them grow without end.
class Neighbours {
 public:
  static constexpr size_t kMaxEntries = 1 << 16;
  static constexpr size_t kMaxWaiting = 256;

  Neighbours(MacAddress mac, SocketAddress local, Counters& counters)
      : mac_(mac), local_(local), counters_(counters) {}

  // Null while the next hop is unresolved. Valid until the next call of wait().
  const HeaderTemplate* find(uint32_t next_hop) {
    if (last_ == nullptr || next_hop != last_hop_) remember(next_hop);
    return last_;
  }

  // Keeps a copy of the packet, in place of an earlier one for the same two ports.
  void wait(uint32_t next_hop, const PacketBuffer& packet);

  // Takes note of a neighbour that has been asked for. Returns the frames that waited for it, ready to send.
  std::vector<std::vector<std::byte>> learn(HostAddress neighbour);

 private:
  struct Waiting {
    uint32_t next_hop;
    uint16_t local_port;
    SocketAddress peer;
    std::vector<std::byte> frame;  // with room for its headers
  };

  void remember(uint32_t next_hop);

  MacAddress mac_;
  SocketAddress local_;
  Counters& counters_;
  std::unordered_map<uint32_t, std::optional<HeaderTemplate>> entries_;
  std::deque<Waiting> waiting_;  // oldest first
  uint32_t last_hop_ = 0;
  const HeaderTemplate* last_ = nullptr;
};

}  // namespace sluice::net
