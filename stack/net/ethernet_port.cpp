#include "stack/net/ethernet_port.hpp"

#include "driver/ethernet.hpp"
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
        headers_(datagram_headers(self_.ip)),
        is_ipv6_(self_.ip.is_ipv6()),
        neighbours_(self_, counters) {
    if (is_ipv6_) frames_.send_copy(listener_report(self_));
    frames_.set_announcement(announcement(self_));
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
    IpAddress refreshed;
    for (size_t i = 0; i < count; ++i) encapsulate(loan_[i], frame_loan_[i], refreshed);
    frame_loan_ = frames_.transmit(count);
    if (loan_.size() < frame_loan_.size()) loan_.resize(frame_loan_.size());
    for (size_t i = 0; i < frame_loan_.size(); ++i) loan_[i].data = frame_loan_[i].data + headers_;
    return std::span(loan_).first(frame_loan_.size());
  }

  bool is_resolved(IpAddress ip) override { return neighbours_.find(next_hop_to(ip)) != nullptr; }

  // Without a gateway, every address is taken to be on the link.
  IpAddress next_hop_to(IpAddress ip) const override {
    return !has_gateway_ || Subnet{self_.ip, info_.prefix_length}.contains(ip) ? ip : info_.gateway;
  }

  void hold(const PacketBuffer& packet) override { neighbours_.wait(next_hop_to(packet.peer.ip), packet); }

  void learn(HostAddress neighbour) override {
    for (const auto& frame : neighbours_.learn(neighbour)) frames_.send_copy(frame);
  }

 private:
  void hear_of(HostAddress neighbour) {
    learn(neighbour);
    if (on_neighbour) on_neighbour(neighbour);
  }

  // `refreshed` is the next hop that this burst last asked for again.
  void encapsulate(PacketBuffer& packet, PacketBuffer& frame, IpAddress& refreshed) {
    if (!shared_) packet.local_port = info_.source_port(packet.source_port);
    frame.traffic_class = packet.traffic_class;
    const IpAddress next_hop = next_hop_to(packet.peer.ip);
    const HeaderTemplate* headers = neighbours_.find(next_hop);
    if (headers == nullptr) [[unlikely]] {
      // The request leaves in the packet's place.
      neighbours_.wait(next_hop, packet);
      const Frame request = neighbour_request(self_, next_hop);
      copy_bytes(frame.data, request);
      frame.size = static_cast<uint32_t>(request.size());
      return;
    }
    if ((packet.hints & PacketBuffer::kUnanswered) != 0 && next_hop != refreshed) [[unlikely]] {
      refreshed = next_hop;
      frames_.send_copy(neighbour_request(self_, next_hop));
    }
    headers->write(frame.data, packet.local_port, packet.peer, packet.size,
                   (packet.hints & PacketBuffer::kEcnCapable) != 0 ? kEcnCapableTransport : 0);
    if (is_ipv6_ && !info_.makes_udp_checksums) add_ipv6_udp_checksum(frame.data, packet.bytes());
    frame.size = static_cast<uint32_t>(packet.size + headers_);
  }

  [[gnu::cold]] static void drop(uint64_t& counter) { ++counter; }

  void on_frame(Bytes frame) {
    const auto ethernet = EthernetView::parse(frame);
    if (!ethernet) return drop(counters_.drop_malformed);
    if (!ethernet->is_for(self_.mac) &&
        !(is_ipv6_ ? ethernet->is_for_ipv6_group() : ethernet->is_for(kBroadcastMac)))
      return drop(counters_.drop_foreign);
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
    if (type == kEtherTypeIpv4 && !is_ipv6_) return on_ipv4(*ethernet, payload);
    if (type == kEtherTypeIpv6 && is_ipv6_) return on_ipv6(*ethernet, payload);
    if (type == kEtherTypeArp && !is_ipv6_) return on_arp(payload);
    drop(counters_.drop_foreign);
  }

  void on_ipv4(const EthernetView& ethernet, Bytes bytes) {
    const auto ip = Ipv4View::parse(bytes);
    if (!ip) return drop(counters_.drop_malformed);
    if (!ip->checksum_ok()) return drop(counters_.drop_crc);
    if (ip->destination() != self_.ip.ipv4() || ip->is_fragment()) return drop(counters_.drop_foreign);
    if (ip->protocol() == kProtocolUdp) return on_udp(*ip);
    if (ip->protocol() == kProtocolIcmp) return on_icmp(ethernet.source(), *ip);
    drop(counters_.drop_foreign);
  }

  void on_ipv6(const EthernetView& ethernet, Bytes bytes) {
    const auto ip = Ipv6View::parse(bytes);
    if (!ip) return drop(counters_.drop_malformed);
    if (ip->protocol() != kProtocolUdp) return on_icmpv6(ethernet.source(), *ip);
    if (ip->destination() != self_.ip) return drop(counters_.drop_foreign);
    on_udp(*ip);
  }

  // The UDP checksum is not looked at: virtual links leave it unfinished, and the payload has a CRC.
  template <class IpView>
  void on_udp(const IpView& ip) {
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

  [[gnu::cold]] void on_icmpv6(const MacAddress& from, const Ipv6View& ip) {
    // A switch's query comes behind the shortest hop-by-hop header.
    constexpr size_t kOptions = 8;
    Bytes message = ip.payload();
    uint8_t protocol = ip.protocol();
    if (protocol == kProtocolHopByHop && message.size() >= kOptions && message[1] == std::byte{0}) {
      protocol = load<uint8_t>(message.data());
      message = message.subspan(kOptions);
    }
    if (protocol != kProtocolIcmpv6) return drop(counters_.drop_foreign);
    const auto icmp = IcmpView::parse(message);
    if (!icmp || ip.truncated() || is_group(from)) return drop(counters_.drop_malformed);
    if (!ip.is_icmp_checksum_ok(message)) return drop(counters_.drop_crc);
    if (icmp->type() == IcmpView::kNeighbourRequest || icmp->type() == IcmpView::kNeighbourReply)
      return on_discovery(from, ip, *icmp);
    if (icmp->type() == IcmpView::kListenerQuery) return frames_.send_copy(listener_report(self_));
    if (icmp->type() != IcmpView::kEchoRequestV6 || ip.destination() != self_.ip)
      return drop(counters_.drop_foreign);
    frames_.send_copy(echo_reply(self_, {from, ip.source()}, *icmp));
  }

  void on_discovery(const MacAddress& from, const Ipv6View& ip, const IcmpView& icmp) {
    const auto discovery = DiscoveryView::parse(icmp.payload());
    if (!discovery || ip.hop_limit() != kNeighbourHopLimit) return drop(counters_.drop_malformed);
    const bool is_request = icmp.type() == IcmpView::kNeighbourRequest;
    const HostAddress sender{discovery->mac().value_or(from), is_request ? ip.source() : discovery->target()};
    if (is_group(sender.mac)) return drop(counters_.drop_malformed);
    hear_of(sender);
    if ((is_request ? discovery->target() : ip.destination()) != self_.ip)
      return drop(counters_.drop_foreign);
    if (is_request) frames_.send_copy(neighbour_reply(self_, sender));
  }

  [[gnu::cold]] void on_arp(Bytes bytes) {
    const auto arp = ArpView::parse(bytes);
    if (!arp || is_group(arp->sender_mac())) return drop(counters_.drop_malformed);
    const HostAddress sender{arp->sender_mac(), arp->sender_ip()};
    // Whoever it is for, it corrects an entry that we have (RFC 826).
    hear_of(sender);
    if (arp->target_ip() != self_.ip.ipv4()) return drop(counters_.drop_foreign);
    if (arp->operation() == ArpView::kRequest) frames_.send_copy(neighbour_reply(self_, sender));
  }

  std::unique_ptr<Queue> queue_;
  EthernetQueue& frames_;
  bool shared_;
  Counters& counters_;
  DeviceInfo info_;
  HostAddress self_;
  size_t headers_;
  bool is_ipv6_;
  bool has_gateway_ = info_.gateway.is_set();
  Neighbours neighbours_;
  std::span<PacketBuffer> frame_loan_;
  std::vector<PacketBuffer> loan_;  // the same buffers, past their headers
  std::vector<PacketBuffer> received_;
  size_t received_count_ = 0;
};

}  // namespace

DeviceInfo datagram_info(DeviceInfo ethernet) {
  ethernet.layer = Layer::kDatagram;
  ethernet.max_packet -= datagram_headers(ethernet.local.ip);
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
