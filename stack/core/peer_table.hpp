#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "stack/message/operation.hpp"
#include "stack/wire/address.hpp"

namespace sluice::core {

inline constexpr PeerId kSelf = 0;

struct Peer {
  wire::EndpointId id = 0;
  SocketAddress socket;
  wire::Secret secret{};  // unknown while we know the peer only from its HELLO, and then not needed
};

// Everyone we know of. A peer is its id, never its socket address, and is never forgotten.
class PeerTable {
 public:
  static constexpr size_t kMaxPeers = 1 << 20;

  // Adds the peer if its id is new. Empty if the table is full.
  std::optional<PeerId> find_or_add(const Peer& peer);

  const Peer& operator[](PeerId peer) const { return peers_[peer]; }

 private:
  std::deque<Peer> peers_;
  std::unordered_map<wire::EndpointId, PeerId> by_id_;
};

}  // namespace sluice::core
