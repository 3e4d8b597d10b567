#include "stack/net/ethernet_port.hpp"

#include "driver/ethernet.hpp"
#include "driver/subnet.hpp"
#include "stack/net/neighbours.hpp"

namespace sluice::net {
namespace {

constexpr size_t kUsualBurst = 256;

bool is_group(const MacAddress& mac) { return (mac[0] & 1) != 0; }

class EthernetPort final : public SharedPort {
 public:
  EthernetPort(std::unique_ptr<Queue> frames, const DeviceInfo& device, bool shared, Counters& counters)
      : queue_(std::move(frames)),
        frames_(dynamic_cast<EthernetQueue&>(*queue_)),
        shared_(shared),
        counters_(counters),
        info_(device),
        self_{device.mac, device.local.ip},
        neighbours_(device.mac, device.local, counters) {
    received_.resize(kUsualBurst);
  }

  Burst receive() override {
    const Burst burst = frames_.receive();
    if (burst.packets.empty()) return {.drained = burst.drained};
    if (received_.size() < burst.packets.size()) received_.resize(burst.packets.size());
    received_count_ = 0;
    for (const PacketBuffer& frame : burst.packets) on_frame(frame.bytes());
    return {std::span(received_).first(received_count_), burst.drained};
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    uint32_t refreshed = 0;
    for (size_t i = 0; i < count; ++i) encapsulate(loan_[i], frame_loan_[i], refreshed);
    frame_loan_ = frames_.transmit(count);
    if (loan_.size() < frame_loan_.size()) loan_.resize(frame_loan_.size());
    for (size_t i = 0; i < frame_loan_.size(); ++i) loan_[i].data = frame_loan_[i].data + kDatagramHeaders;
    return std::span(loan_).first(frame_loan_.size());
  }

  bool is_resolved(uint32_t ip) override { return neighbours_.find(next_hop_to(ip)) != nullptr; }

  // Without a gateway, every address is taken to be on the link.
  uint32_t next_hop_to(uint32_t ip) const override {
    return info_.gateway == 0 || Subnet{self_.ip, info_.prefix_length}.contains(ip) ? ip : info_.gateway;
  }

  void hold(const PacketBuffer& packet) override { neighbours_.wait(next_hop_to(packet.peer.ip), packet); }

 private:
  // `refreshed` is the next hop that this burst last asked for again.
  void encapsulate(PacketBuffer& packet, PacketBuffer& frame, uint32_t& refreshed) {
    if (!shared_) packet.local_port = static_cast<uint16_t>(info_.local.port);
    frame.traffic_class = packet.traffic_class;
    const uint32_t next_hop = next_hop_to(packet.peer.ip);
    const HeaderTemplate* headers = neighbours_.find(next_hop);
    if (headers == nullptr) [[unlikely]] {
      // The request leaves in the packet's place.
      neighbours_.wait(next_hop, packet);
      store(frame.data, arp_request(self_, next_hop));
      frame.size = sizeof(ArpFrame);
      return;
    }
    if ((packet.hints & PacketBuffer::kUnanswered) != 0 && next_hop != refreshed) [[unlikely]] {
      refreshed = next_hop;
      frames_.send_copy(arp_request(self_, next_hop));
    }
    headers->write(frame.data, packet.local_port, packet.peer, packet.size,
                   (packet.hints & PacketBuffer::kEcnCapable) != 0 ? kEcnCapableTransport : 0);
    frame.size = packet.size + kDatagramHeaders;
  }

  [[gnu::cold]] static void drop(uint64_t& counter) { ++counter; }

  void on_frame(Bytes frame) {
    const auto ethernet = EthernetView::parse(frame);
    if (!ethernet) return drop(counters_.drop_malformed);
    if (!ethernet->is_for(self_.mac) && !ethernet->is_for(kBroadcastMac)) return drop(counters_.drop_foreign);
    uint16_t type = ethernet->ether_type();
    Bytes payload = ethernet->payload();
    if (type == kEtherTypeVlan) [[unlikely]] {
      const auto tag = VlanView::parse(payload);
      if (!tag) return drop(counters_.drop_malformed);
      // A tag for VLAN 0 only carries a priority.
      if (tag->id() != 0) return drop(counters_.drop_foreign);
      type = tag->ether_type();
      payload = tag->payload();
    }
    if (type == kEtherTypeIpv4) return on_ipv4(*ethernet, payload);
    if (type == kEtherTypeArp) return on_arp(payload);
    drop(counters_.drop_foreign);
  }

  void on_ipv4(const EthernetView& ethernet, Bytes bytes) {
    const auto ip = Ipv4View::parse(bytes);
    if (!ip) return drop(counters_.drop_malformed);
    if (!ip->checksum_ok()) return drop(counters_.drop_crc);
    if (ip->destination() != self_.ip || ip->is_fragment()) return drop(counters_.drop_foreign);
    if (ip->protocol() == kProtocolUdp) return on_udp(*ip);
    if (ip->protocol() == kProtocolIcmp) return on_icmp(ethernet.source(), *ip);
    drop(counters_.drop_foreign);
  }

  // The UDP checksum is not looked at: virtual links leave it unfinished, and the payload has a CRC.
  void on_udp(const Ipv4View& ip) {
    const auto udp = UdpView::parse(ip.payload());
    if (!udp) return drop(counters_.drop_malformed);
    if (!shared_ && udp->destination_port() != info_.local.port) return drop(counters_.drop_foreign);
    if (ip.truncated() || udp->truncated()) return drop(counters_.drop_malformed);
    const Bytes payload = udp->payload();
    PacketBuffer& packet = received_[received_count_++];
    packet.data = const_cast<std::byte*>(payload.data());  // the view is of a frame that may be changed
    packet.size = static_cast<uint32_t>(payload.size());
    packet.hints = has_ecn_mark(ip.type_of_service()) ? PacketBuffer::kMarked : 0;
    packet.peer = {ip.source(), udp->source_port()};
    packet.local_port = udp->destination_port();
  }

  [[gnu::cold]] void on_icmp(const MacAddress& from, const Ipv4View& ip) {
    const auto icmp = IcmpView::parse(ip.payload());
    if (!icmp || ip.truncated() || is_group(from)) return drop(counters_.drop_malformed);
    if (icmp->type() != IcmpView::kEchoRequest) return drop(counters_.drop_foreign);
    if (!icmp->checksum_ok()) return drop(counters_.drop_crc);
    frames_.send_copy(echo_reply(self_, {from, ip.source()}, *icmp));
  }

  [[gnu::cold]] void on_arp(Bytes bytes) {
    const auto arp = ArpView::parse(bytes);
    if (!arp || is_group(arp->sender_mac())) return drop(counters_.drop_malformed);
    const HostAddress sender{arp->sender_mac(), arp->sender_ip()};
    // Whoever it is for, it corrects an entry that we have (RFC 826).
    for (const auto& frame : neighbours_.learn(sender)) frames_.send_copy(frame);
    if (arp->target_ip() != self_.ip) return drop(counters_.drop_foreign);
    if (arp->operation() == ArpView::kRequest) frames_.send_copy(arp_reply(self_, sender));
  }

  std::unique_ptr<Queue> queue_;
  EthernetQueue& frames_;
  bool shared_;
  Counters& counters_;
  DeviceInfo info_;
  HostAddress self_;
  Neighbours neighbours_;
  std::span<PacketBuffer> frame_loan_;
  std::vector<PacketBuffer> loan_;  // the same buffers, past their headers
  std::vector<PacketBuffer> received_;
  size_t received_count_ = 0;
};

}  // namespace

DeviceInfo datagram_info(DeviceInfo ethernet) {
  ethernet.layer = Layer::kDatagram;
  ethernet.max_packet -= kDatagramHeaders;
  return ethernet;
}

std::unique_ptr<Queue> over_ethernet(std::unique_ptr<Queue> frames, const DeviceInfo& device,
                                     Counters& counters) {
  return std::make_unique<EthernetPort>(std::move(frames), device, false, counters);
}

std::unique_ptr<SharedPort> share_ethernet(std::unique_ptr<Queue> frames, const DeviceInfo& device,
                                           Counters& counters) {
  return std::make_unique<EthernetPort>(std::move(frames), device, true, counters);
}

}  // namespace sluice::net
