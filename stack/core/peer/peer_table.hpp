#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "stack/message/operation.hpp"
#include "stack/wire/address.hpp"

namespace sluice::core {

inline constexpr PeerId kSelf = 0;

struct Peer {
  wire::EndpointId id = 0;
  SocketAddress socket;
  wire::Secret secret{};  // unknown while we know the peer only from its HELLO, and then not needed
  wire::MoreIpv4 more{};
  wire::HostId host = 0;
  bool traced = false;   // as its address says
  bool is_rank = false;  // of our own job

  std::optional<uint32_t> rank() const { return is_rank ? std::optional(wire::rank_in(id)) : std::nullopt; }
  // The first alone may be one that every host has.
  bool has_ips_of(const Peer& other) const { return socket.ip == other.socket.ip && more == other.more; }
};

// Everyone we know of. A peer is its id, never its socket address, and is never forgotten.
class PeerTable {
 public:
  static constexpr size_t kMaxPeers = 1 << 20;

  // Adds the peer if its id is new. Empty if the table is full.
  std::optional<PeerId> find_or_add(const Peer& peer);
  // The same, and it completes what is known of the peer.
  // `sockets` are all that the peer has, if its address has no room for them.
  std::optional<PeerId> add(const wire::Address& address, std::span<const SocketAddress> sockets = {});
  std::vector<SocketAddress> sockets_of(PeerId peer) const;
  std::optional<PeerId> find(wire::EndpointId id) const;

  // Other peers that seem to share this one's host: those with its IP address, then those with its host id.
  std::vector<PeerId> neighbours_of(PeerId peer, size_t most);

  // One name serves all peers with the same IP addresses. It is empty until one of them has given it.
  void set_host_name(PeerId peer, std::string_view name);
  std::string_view host_name(PeerId peer) const;
  // For messages. A peer may have several sockets, so the caller may say which is in use.
  std::string name_of(PeerId peer, std::optional<SocketAddress> socket = {}) const;

  // These count this endpoint too.
  size_t size() const { return peers_.size(); }
  size_t ranks() const { return ranks_; }
  size_t count_hosts() const;

  const Peer& operator[](PeerId peer) const { return peers_[peer]; }

 private:
  using Placed = std::pair<uint64_t, PeerId>;  // by host id, or the hash of an IP address

  std::deque<Peer> peers_;
  std::unordered_map<wire::EndpointId, PeerId> by_id_;
  std::unordered_map<PeerId, std::vector<SocketAddress>> all_sockets_;
  std::vector<Placed> by_place_;  // sorted, and built only on demand
  std::map<std::pair<IpAddress, wire::MoreIpv4>, std::string> host_names_;
  wire::JobId job_ = 0;  // that of kSelf
  size_t ranks_ = 0;
};

}  // namespace sluice::core
