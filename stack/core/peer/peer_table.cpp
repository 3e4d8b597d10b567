#include "stack/core/peer/peer_table.hpp"

#include <algorithm>
#include <set>

namespace sluice::core {

std::optional<PeerId> PeerTable::find(wire::EndpointId id) const {
  const auto known = by_id_.find(id);
  return known == by_id_.end() ? std::nullopt : std::optional(known->second);
}

std::optional<PeerId> PeerTable::find_or_add(const Peer& peer) {
  if (const auto known = find(peer.id)) return known;
  if (peers_.size() == kMaxPeers) return std::nullopt;
  const auto index = static_cast<PeerId>(peers_.size());
  peers_.push_back(peer);
  by_id_.emplace(peer.id, index);
  by_place_.clear();
  return index;
}

std::optional<PeerId> PeerTable::add(const wire::Address& address, std::span<const SocketAddress> sockets) {
  if (peers_.empty()) job_ = address.job;
  const bool is_rank = address.has_rank && address.job == job_ && job_ != 0;
  const Peer peer{address.id,   address.socket, address.secret, address.more,
                  address.host, address.traced, is_rank};
  const std::optional<PeerId> index = find_or_add({address.id});
  if (index && is_rank && !peers_[*index].is_rank) ranks_++;
  if (index) peers_[*index] = peer;
  if (index && !sockets.empty()) all_sockets_[*index].assign(sockets.begin(), sockets.end());
  by_place_.clear();
  return index;
}

std::vector<SocketAddress> PeerTable::sockets_of(PeerId peer) const {
  const auto all = all_sockets_.find(peer);
  return all != all_sockets_.end() ? all->second : wire::sockets_of(peers_[peer].socket, peers_[peer].more);
}

void PeerTable::set_host_name(PeerId peer, std::string_view name) {
  if (!name.empty()) host_names_[{peers_[peer].socket.ip, peers_[peer].more}] = name;
}

std::string_view PeerTable::host_name(PeerId peer) const {
  const auto known = host_names_.find({peers_[peer].socket.ip, peers_[peer].more});
  return known == host_names_.end() ? std::string_view() : known->second;
}

std::string PeerTable::name_of(PeerId peer, std::optional<SocketAddress> socket) const {
  return wire::peer_name(socket.value_or(peers_[peer].socket), peers_[peer].rank(), host_name(peer));
}

// Clones of a virtual machine have one host id, and ranks on DPDK have an IP address each. A name settles it.
size_t PeerTable::count_hosts() const {
  std::set<std::string_view> names;
  std::set<std::pair<IpAddress, wire::MoreIpv4>> unnamed;
  for (PeerId peer = kSelf; peer < peers_.size(); peer++) {
    if (!peers_[peer].is_rank) continue;
    if (const std::string_view name = host_name(peer); !name.empty()) {
      names.insert(name);
    } else {
      unnamed.emplace(peers_[peer].socket.ip, peers_[peer].more);
    }
  }
  return names.size() + unnamed.size();
}

std::vector<PeerId> PeerTable::neighbours_of(PeerId peer, size_t most) {
  const auto place_of = [](const Peer& each) {
    return std::hash<IpAddress>()(each.socket.ip) + each.more[0];
  };
  if (by_place_.empty()) {
    for (PeerId each = kSelf + 1; each < peers_.size(); each++) {
      by_place_.emplace_back(place_of(peers_[each]), each);
      if (peers_[each].host != 0) by_place_.emplace_back(peers_[each].host, each);
    }
    // The newest first, as a server's older peers have mostly left.
    std::ranges::sort(by_place_, std::greater());
  }
  std::vector<PeerId> found;
  for (const uint64_t place : {place_of(peers_[peer]), uint64_t{peers_[peer].host}}) {
    for (const auto& [_, each] : std::ranges::equal_range(by_place_, place, std::greater(), &Placed::first)) {
      if (found.size() == most) return found;
      if (each != peer && std::ranges::find(found, each) == found.end()) found.push_back(each);
    }
  }
  return found;
}

}  // namespace sluice::core
