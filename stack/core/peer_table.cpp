#include "stack/core/peer_table.hpp"

namespace sluice::core {

std::optional<PeerId> PeerTable::find_or_add(const Peer& peer) {
  if (const auto known = by_id_.find(peer.id); known != by_id_.end()) return known->second;
  if (peers_.size() == kMaxPeers) return std::nullopt;
  const auto index = static_cast<PeerId>(peers_.size());
  peers_.push_back(peer);
  by_id_.emplace(peer.id, index);
  return index;
}

}  // namespace sluice::core
