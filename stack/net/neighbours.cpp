#include "stack/net/neighbours.hpp"

namespace sluice::net {

void Neighbours::remember(IpAddress next_hop) {
  const auto entry = entries_.find(next_hop);
  last_hop_ = next_hop;
  last_ = entry != entries_.end() && entry->second ? &*entry->second : nullptr;
}

void Neighbours::wait(IpAddress next_hop, const PacketBuffer& packet) {
  if (entries_.size() == kMaxEntries) {
    // Those still in use come back at the cost of one request each.
    entries_.clear();
    last_ = nullptr;
  }
  entries_.try_emplace(next_hop);

  counters_.drop_unresolved += std::erase_if(waiting_, [&](const auto& old) {
    return old.peer == packet.peer && old.local_port == packet.local_port;
  });
  if (waiting_.size() == kMaxWaiting) {
    waiting_.pop_front();
    ++counters_.drop_unresolved;
  }
  Frame frame(datagram_headers(self_.ip) + packet.size);
  copy_bytes(frame.data() + datagram_headers(self_.ip), packet.bytes());
  waiting_.push_back({next_hop, packet.local_port, packet.peer, std::move(frame)});
}

std::vector<Frame> Neighbours::learn(HostAddress neighbour) {
  const auto entry = entries_.find(neighbour.ip);
  if (entry == entries_.end()) return {};
  const HeaderTemplate& headers = entry->second.emplace(self_, neighbour.mac);
  std::vector<Frame> ready;
  for (auto& [next_hop, local_port, peer, frame] : waiting_) {
    if (next_hop != neighbour.ip) continue;
    const Bytes payload = Bytes(frame).subspan(datagram_headers(self_.ip));
    headers.write(frame.data(), local_port, peer, payload.size());
    if (self_.ip.is_ipv6()) add_ipv6_udp_checksum(frame.data(), payload);
    ready.push_back(std::move(frame));
  }
  std::erase_if(waiting_, [&](const auto& sent) { return sent.next_hop == neighbour.ip; });
  return ready;
}

}  // namespace sluice::net
