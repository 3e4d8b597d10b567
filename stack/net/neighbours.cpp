#include "stack/net/neighbours.hpp"

namespace sluice::net {

void Neighbours::remember(uint32_t next_hop) {
  const auto entry = entries_.find(next_hop);
  last_hop_ = next_hop;
  last_ = entry != entries_.end() && entry->second ? &*entry->second : nullptr;
}

void Neighbours::wait(uint32_t next_hop, const PacketBuffer& packet) {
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
  std::vector<std::byte> frame(kDatagramHeaders + packet.size);
  copy_bytes(frame.data() + kDatagramHeaders, packet.bytes());
  waiting_.push_back({next_hop, packet.local_port, packet.peer, std::move(frame)});
}

std::vector<std::vector<std::byte>> Neighbours::learn(HostAddress neighbour) {
  const auto entry = entries_.find(neighbour.ip);
  if (entry == entries_.end()) return {};
  const HeaderTemplate& headers = entry->second.emplace(mac_, local_, neighbour.mac);
  std::vector<std::vector<std::byte>> ready;
  for (auto& [next_hop, local_port, peer, frame] : waiting_) {
    if (next_hop != neighbour.ip) continue;
    headers.write(frame.data(), local_port, peer, frame.size() - kDatagramHeaders);
    ready.push_back(std::move(frame));
  }
  std::erase_if(waiting_, [&](const auto& sent) { return sent.next_hop == neighbour.ip; });
  return ready;
}

}  // namespace sluice::net
