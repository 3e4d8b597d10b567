#include "stack/nic/switch.hpp"

#include <utility>

namespace sluice::nic {

Switch::Switch(std::unique_ptr<Queue> frames, const DeviceInfo& device, Counters& counters, uint32_t index)
    : info_(net::datagram_info(device)),
      wire_(net::share_ethernet(std::move(frames), device, counters)),
      counters_(counters),
      ip_(info().local.ip),
      max_packet_(info().max_packet),
      layout_(max_packet_, device.queues),
      index_(index),
      by_port_(size_t{UINT16_MAX} + 1) {}

void Switch::attach(uint16_t port, std::byte* region, TrafficClass traffic_class, uint32_t user,
                    std::vector<uint16_t> more_ports, bool is_home) {
  clients_.push_back(std::make_unique<Client>(Client{
      port, traffic_class, RingReader(layout_.outbound(region)), RingWriter(layout_.inbound(region, index_)),
      Layout::drops(region, index_), arp_limiters_[user], std::move(more_ports)}));
  by_port_[port] = clients_.back().get();
  if (is_home) senders_.push_back(by_port_[port]);
}

void Switch::detach(uint16_t port) {
  Client* client = by_port_[port];
  // Bounded, since a client may go on writing after it has closed its socket.
  const bool is_home = std::erase(senders_, client) > 0;
  for (uint32_t left = is_home ? client->outbound.capacity() : 0; left > 0; --left) {
    if (filled_ == loan_.size()) flush();
    if (serve(*client, 1) == 1) continue;
    if (!client->outbound.take()) break;
    ++counters_.drop_tx;
  }
  flush();
  by_port_[port] = nullptr;
  was_detached_.set(port);
  std::erase_if(clients_, [&](const auto& each) { return each.get() == client; });
  if (turn_ >= senders_.size()) turn_ = 0;
}

void Switch::set_time(Time now) {
  now_ = now;
  for (auto& [user, arp_limiter] : arp_limiters_) arp_limiter.review(*wire_, now);
}

bool Switch::poll() {
  const bool received = receive();
  return serve_in_turn() || received;
}

bool Switch::receive() {
  const Burst burst = wire_->receive();
  for (const PacketBuffer& packet : burst.packets) {
    Client* to = by_port_[packet.local_port];
    if (to == nullptr) {
      ++counters_.drop_closed;
    } else if (packet.size > max_packet_) {
      ++counters_.drop_malformed;
    } else {
      deliver(*to, packet.bytes(), packet.peer, packet.hints & PacketBuffer::kMarked);
    }
  }
  return !burst.packets.empty();
}

// At most one loan's worth, so that the wire is read as often with many busy clients as with one. A turn that
// is cut short goes on in the next call.
bool Switch::serve_in_turn() {
  if (loan_.empty()) flush();
  const auto budget = static_cast<uint32_t>(loan_.size());
  uint32_t served = 0;
  for (size_t visits = senders_.size(); visits > 0 && served < budget; --visits) {
    const uint32_t count = serve(*senders_[turn_], std::min(left_in_turn_, budget - served));
    served += count;
    left_in_turn_ -= count;
    if (served == budget && left_in_turn_ > 0) break;
    left_in_turn_ = kPacketsPerTurn;
    if (++turn_ == senders_.size()) turn_ = 0;
  }
  if (filled_ > 0) flush();
  return served > 0;
}

uint32_t Switch::serve(Client& client, uint32_t most) {
  uint32_t count = 0;
  for (; count < most && filled_ < loan_.size() && !client.arp_limiter.is_paused(now_); ++count) {
    const std::optional<PacketBuffer> packet = client.outbound.take();
    if (!packet) break;
    if (!is_valid(*packet)) [[unlikely]] {
      ++counters_.drop_malformed;
      write_once(client.published.tx, ++client.drops.tx);
    } else if (packet->peer.ip == ip_) {
      loop_back(client, *packet);
    } else {
      send(client, *packet);
    }
  }
  client.outbound.release();
  return count;
}

void Switch::flush() { loan_ = wire_->transmit(std::exchange(filled_, 0)); }

bool Switch::is_valid(const PacketBuffer& packet) const {
  return packet.size <= max_packet_ && packet.peer.port != 0 && packet.peer.ip.is_unicast() &&
         packet.peer.ip.is_ipv6() == ip_.is_ipv6();
}

// If not, the packet waits for an earlier request, or is dropped.
bool Switch::may_ask(Client& from, PacketBuffer packet) {
  using enum ArpRateLimiter::Verdict;
  const auto verdict = from.arp_limiter.on_unknown(wire_->next_hop_to(packet.peer.ip), now_);
  if (verdict == kWait) {
    packet.local_port = from.port;
    wire_->hold(packet);
    ++counters_.tx_frames;
    counters_.tx_bytes += packet.size;
  } else if (verdict == kDrop) {
    ++counters_.drop_unresolved;
    write_once(from.published.unresolved, ++from.drops.unresolved);
  }
  return verdict == kAsk;
}

void Switch::send(Client& from, const PacketBuffer& packet) {
  uint32_t hints = packet.hints & PacketBuffer::kUnanswered;
  if (!wire_->is_resolved(packet.peer.ip)) [[unlikely]] {
    if (!may_ask(from, packet)) return;
  } else if (hints != 0 && !from.arp_limiter.on_refresh(wire_->next_hop_to(packet.peer.ip), now_))
      [[unlikely]] {
    hints = 0;
  }
  const size_t other = packet.source_port - size_t{1};
  const uint16_t port = other < from.more_ports.size() ? from.more_ports[other] : from.port;
  PacketBuffer& out = loan_[filled_++];
  copy_bytes(out.data, packet.bytes());
  out = {out.data,    packet.size, hints | (packet.hints & PacketBuffer::kEcnCapable),
         packet.peer, port,        from.traffic_class};
  ++counters_.tx_frames;
  counters_.tx_bytes += packet.size;
}

void Switch::loop_back(Client& from, const PacketBuffer& packet) {
  if (Client* to = by_port_[packet.peer.port]) return deliver(*to, packet.bytes(), {ip_, from.port}, 0);
  ++counters_.drop_closed;
  // Any other may be that of a rank which has yet to come back from the daemon before this one.
  if (was_detached_[packet.peer.port] && from.inbound.room(1) > 0)
    from.inbound.push(0, packet.peer, kRefusedHint);
}

void Switch::deliver(Client& to, Bytes payload, SocketAddress from, uint32_t hints) {
  if (to.inbound.room(1) == 0) [[unlikely]] {
    ++counters_.drop_rx_overflow;
    return write_once(to.published.rx_overflow, ++to.drops.rx_overflow);
  }
  copy_bytes(to.inbound.payload(), payload);
  to.inbound.push(static_cast<uint32_t>(payload.size()), from, hints);
  ++counters_.rx_frames;
  counters_.rx_bytes += payload.size();
}

}  // namespace sluice::nic
