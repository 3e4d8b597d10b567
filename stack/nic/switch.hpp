#pragma once

#include <bitset>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/counters.hpp"
#include "base/time.hpp"
#include "driver/nic/ring.hpp"
#include "driver/options.hpp"
#include "stack/net/ethernet_port.hpp"
#include "stack/nic/arp_rate_limiter.hpp"

namespace sluice::nic {

// The daemon's fast path: moves datagrams between one queue of a device and the rings of its clients. It
// believes nothing that it reads in a ring, and no client can make it wait.
class Switch {
 public:
  static constexpr uint32_t kPacketsPerTurn = 32;

  // Takes the EthernetQueue of that device with this index. Each queue has a Switch of its own.
  Switch(std::unique_ptr<Queue> frames, const DeviceInfo& device, Counters& counters, uint32_t index = 0);

  const DeviceInfo& info() const { return info_; }
  const Layout& layout() const { return layout_; }
  net::SharedPort& wire() { return *wire_; }
  bool has_clients() const { return !clients_.empty(); }

  // The region is zeroed, of the layout's size, and lasts until detach(). The client may also send from
  // `more_ports`, which are no other client's own. Every Switch of the device delivers to it, but only
  // its home sends for it.
  void attach(uint16_t port, std::byte* region, TrafficClass traffic_class, uint32_t user,
              std::vector<uint16_t> more_ports = {}, bool is_home = true);
  // First sends what the client has left in its ring.
  void detach(uint16_t port);

  // One burst in and one out. Returns whether a packet has moved.
  bool poll();
  // It need only be right to a millisecond or so.
  void set_time(Time now);

 private:
  struct Client {
    uint16_t port;
    TrafficClass traffic_class;
    RingReader outbound;
    RingWriter inbound;
    Drops& published;
    ArpRateLimiter& arp_limiter;  // its user's
    std::vector<uint16_t> more_ports;
    Drops drops{};
  };

  bool receive();
  bool serve_in_turn();
  uint32_t serve(Client& client, uint32_t most);
  void flush();
  bool is_valid(const PacketBuffer& packet) const;
  bool may_ask(Client& from, PacketBuffer packet);
  void send(Client& from, const PacketBuffer& packet);
  void loop_back(Client& from, const PacketBuffer& packet);
  void deliver(Client& to, Bytes payload, SocketAddress from, uint32_t hints);

  DeviceInfo info_;
  std::unique_ptr<net::SharedPort> wire_;
  Counters& counters_;
  IpAddress ip_;
  uint32_t max_packet_;
  Layout layout_;
  uint32_t index_;
  std::vector<std::unique_ptr<Client>> clients_;
  std::vector<Client*> senders_;
  std::vector<Client*> by_port_;
  std::bitset<size_t{UINT16_MAX} + 1> was_detached_;
  std::unordered_map<uint32_t, ArpRateLimiter>
      arp_limiters_;  // by user, so that attaching again gains nothing
  Time now_{};

  size_t turn_ = 0;  // of senders_
  uint32_t left_in_turn_ = kPacketsPerTurn;
  std::span<PacketBuffer> loan_;
  size_t filled_ = 0;
};

}  // namespace sluice::nic
