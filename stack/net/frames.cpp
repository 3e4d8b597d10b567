#include "stack/net/frames.hpp"

#include "driver/ethernet.hpp"

namespace sluice::net {
namespace {

constexpr uint8_t kTimeToLive = 64;
constexpr uint8_t kSourceMacOption = 1;
constexpr uint8_t kTargetMacOption = 2;

IpAddress ipv6_of(const std::array<uint8_t, 16>& bytes) { return std::bit_cast<IpAddress>(bytes); }
IpAddress all_nodes() { return ipv6_of({0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}); }
HostAddress as_group(IpAddress group) { return {multicast_mac(group), group}; }

// Returns where the payload goes.
std::byte* write_ethernet(std::byte* frame, MacAddress from, MacAddress to, uint16_t ether_type) {
  store(frame, to);
  store(frame + 6, from);
  store_be16(frame + 12, ether_type);
  return frame + EthernetView::kSize;
}

// Leaves the length, the checksum and the destination. A packet with DF needs no identification (RFC 6864).
void start_ipv4(std::byte* ip, uint8_t protocol, IpAddress source) {
  store<uint8_t>(ip, 0x45);
  store_be16(ip + 6, Ipv4View::kDontFragment);
  store(ip + 8, kTimeToLive);
  store(ip + 9, protocol);
  store_be32(ip + 12, source.ipv4());
}

// Leaves the length and the destination.
void start_ipv6(std::byte* ip, uint8_t next_header, IpAddress source, uint8_t hop_limit) {
  store<uint8_t>(ip, 0x60);
  store(ip + 6, next_header);
  store(ip + 7, hop_limit);
  store(ip + 8, source);
}

Frame arp_frame(uint16_t operation, HostAddress sender, HostAddress target, MacAddress to) {
  Frame frame(kMinFrame);
  std::byte* arp = write_ethernet(frame.data(), sender.mac, to, kEtherTypeArp);
  store(arp, ArpView::kPreamble);
  store_be16(arp + 6, operation);
  store(arp + 8, sender.mac);
  store_be32(arp + 14, sender.ip.ipv4());
  store(arp + 18, target.mac);
  store_be32(arp + 24, target.ip.ipv4());
  return frame;
}

// The message's own checksum is left to this. `options` is a hop-by-hop header, if there is one.
Frame icmpv6_frame(HostAddress from, HostAddress to, uint8_t hop_limit, Bytes message, Bytes options = {}) {
  Frame frame(EthernetView::kSize + Ipv6View::kSize + options.size() + message.size());
  std::byte* ip = write_ethernet(frame.data(), from.mac, to.mac, kEtherTypeIpv6);
  start_ipv6(ip, options.empty() ? kProtocolIcmpv6 : kProtocolHopByHop, from.ip, hop_limit);
  store_be16(ip + 4, static_cast<uint16_t>(options.size() + message.size()));
  store(ip + 24, to.ip);
  copy_bytes(ip + Ipv6View::kSize, options);
  std::byte* icmp = ip + Ipv6View::kSize + options.size();
  copy_bytes(icmp, message);
  store_be16(icmp + 2, ipv6_pseudo_header(ip, kProtocolIcmpv6, message.size()).add(message).value());
  return frame;
}

Frame discovery_frame(uint8_t type, uint8_t flags, HostAddress from, HostAddress to, IpAddress target) {
  std::array<std::byte, 32> message{std::byte{type}, {}, {}, {}, std::byte{flags}};
  store(&message[8], target);
  store(&message[24], type == IcmpView::kNeighbourRequest ? kSourceMacOption : kTargetMacOption);
  store<uint8_t>(&message[25], 1);
  store(&message[26], from.mac);
  return icmpv6_frame(from, to, kNeighbourHopLimit, message);
}

MacAddress synthetic_mac(IpAddress ip) {
  MacAddress mac = {2, 0};
  store_be32(reinterpret_cast<std::byte*>(&mac[2]), ip.ipv4());
  return mac;
}

}  // namespace

HeaderTemplate::HeaderTemplate(HostAddress source, MacAddress next_hop) : is_ipv6_(source.ip.is_ipv6()) {
  std::byte* ip =
      write_ethernet(bytes_.data(), source.mac, next_hop, is_ipv6_ ? kEtherTypeIpv6 : kEtherTypeIpv4);
  if (is_ipv6_) {
    start_ipv6(ip, kProtocolUdp, source.ip, kTimeToLive);
  } else {
    start_ipv4(ip, kProtocolUdp, source.ip);
    fixed_fields_.add(Bytes(ip, Ipv4View::kSize));
  }
}

void add_ipv6_udp_checksum(std::byte* frame, Bytes payload) {
  std::byte* ip = frame + EthernetView::kSize;
  std::byte* udp = ip + Ipv6View::kSize;
  const uint16_t sum = ipv6_pseudo_header(ip, kProtocolUdp, UdpView::kSize + payload.size())
                           .add(Bytes(udp, UdpView::kSize))
                           .add(payload)
                           .value();
  store_be16(udp + 6, sum == 0 ? 0xffff : sum);
}

Frame neighbour_request(HostAddress from, IpAddress wanted) {
  if (!wanted.is_ipv6()) return arp_frame(ArpView::kRequest, from, {.ip = wanted}, kBroadcastMac);
  return discovery_frame(IcmpView::kNeighbourRequest, 0, from, as_group(solicited_node_group(wanted)),
                         wanted);
}

Frame neighbour_reply(HostAddress from, HostAddress to) {
  constexpr uint8_t kSolicited = 0x40;
  constexpr uint8_t kOverride = 0x20;
  if (!from.ip.is_ipv6()) return arp_frame(ArpView::kReply, from, to, to.mac);
  if (!to.ip.is_set())
    return discovery_frame(IcmpView::kNeighbourReply, kOverride, from, as_group(all_nodes()), from.ip);
  return discovery_frame(IcmpView::kNeighbourReply, kSolicited | kOverride, from, to, from.ip);
}

Frame announcement(HostAddress from) {
  return from.ip.is_ipv6() ? neighbour_reply(from, {}) : neighbour_request(from, from.ip);
}

Frame listener_report(HostAddress from) {
  // "Router alert", and padding.
  constexpr std::array<uint8_t, 8> kOptions = {kProtocolIcmpv6, 0, 5, 2, 0, 0, 1, 0};
  const IpAddress group = solicited_node_group(from.ip);
  std::array<std::byte, 24> message{std::byte{IcmpView::kListenerReport}};
  store(&message[8], group);
  // Switches take it only from a link-local address.
  const MacAddress& mac = from.mac;
  from.ip = ipv6_of({0xfe, 0x80, 0, 0, 0, 0, 0, 0, static_cast<uint8_t>(mac[0] ^ 2), mac[1], mac[2], 0xff,
                     0xfe, mac[3], mac[4], mac[5]});
  return icmpv6_frame(from, as_group(group), 1, message, bytes_of(kOptions));
}

Frame echo_reply(HostAddress from, HostAddress to, const IcmpView& request) {
  Frame message(IcmpView::kSize + request.payload().size());
  store(message.data(), from.ip.is_ipv6() ? IcmpView::kEchoReplyV6 : IcmpView::kEchoReply);
  store_be16(&message[4], request.identifier());
  store_be16(&message[6], request.sequence());
  copy_bytes(message.data() + IcmpView::kSize, request.payload());
  if (from.ip.is_ipv6()) return icmpv6_frame(from, to, kTimeToLive, message);

  store_be16(&message[2], Checksum().add(message).value());
  Frame frame(std::max(kMinFrame, EthernetView::kSize + Ipv4View::kSize + message.size()));
  std::byte* ip = write_ethernet(frame.data(), from.mac, to.mac, kEtherTypeIpv4);
  start_ipv4(ip, kProtocolIcmp, from.ip);
  store_be16(ip + 2, static_cast<uint16_t>(Ipv4View::kSize + message.size()));
  store_be32(ip + 16, to.ip.ipv4());
  store_be16(ip + 10, Checksum().add(Bytes(ip, Ipv4View::kSize)).value());
  copy_bytes(ip + Ipv4View::kSize, message);
  return frame;
}

size_t write_synthetic_headers(MutableBytes room, SocketAddress from, SocketAddress to, Bytes payload) {
  HeaderTemplate({synthetic_mac(from.ip), from.ip}, synthetic_mac(to.ip))
      .write(room.data(), static_cast<uint16_t>(from.port), to, payload.size());
  if (from.ip.is_ipv6()) add_ipv6_udp_checksum(room.data(), payload);
  return datagram_headers(from.ip);
}

}  // namespace sluice::net
