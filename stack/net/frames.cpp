#include "stack/net/frames.hpp"

namespace sluice::net {
namespace {

constexpr uint8_t kTimeToLive = 64;

// Returns where the payload goes.
std::byte* write_ethernet(std::byte* frame, MacAddress from, MacAddress to, uint16_t ether_type) {
  store(frame, to);
  store(frame + 6, from);
  store_be16(frame + 12, ether_type);
  return frame + EthernetView::kSize;
}

// Leaves the length, the checksum and the destination. A packet with DF needs no identification (RFC 6864).
void start_ipv4(std::byte* ip, uint8_t protocol, uint32_t source) {
  store<uint8_t>(ip, 0x45);
  store_be16(ip + 6, Ipv4View::kDontFragment);
  store(ip + 8, kTimeToLive);
  store(ip + 9, protocol);
  store_be32(ip + 12, source);
}

ArpFrame arp_frame(uint16_t operation, HostAddress sender, HostAddress target, MacAddress to) {
  ArpFrame frame{};
  std::byte* arp = write_ethernet(frame.data(), sender.mac, to, kEtherTypeArp);
  store(arp, ArpView::kPreamble);
  store_be16(arp + 6, operation);
  store(arp + 8, sender.mac);
  store_be32(arp + 14, sender.ip);
  store(arp + 18, target.mac);
  store_be32(arp + 24, target.ip);
  return frame;
}

MacAddress synthetic_mac(uint32_t ip) {
  MacAddress mac = {2, 0};
  store_be32(reinterpret_cast<std::byte*>(&mac[2]), ip);
  return mac;
}

}  // namespace

HeaderTemplate::HeaderTemplate(MacAddress source_mac, SocketAddress source, MacAddress next_hop) {
  std::byte* ip = write_ethernet(bytes_.data(), source_mac, next_hop, kEtherTypeIpv4);
  start_ipv4(ip, kProtocolUdp, source.ip);
  fixed_fields_.add(Bytes(ip, Ipv4View::kSize));
  store_be16(ip + Ipv4View::kSize, static_cast<uint16_t>(source.port));
}

ArpFrame arp_request(HostAddress from, uint32_t wanted_ip) {
  return arp_frame(ArpView::kRequest, from, {.ip = wanted_ip}, kBroadcastMac);
}

ArpFrame arp_reply(HostAddress from, HostAddress to) { return arp_frame(ArpView::kReply, from, to, to.mac); }

std::vector<std::byte> echo_reply(HostAddress from, HostAddress to, const IcmpView& request) {
  const size_t icmp_length = IcmpView::kSize + request.payload().size();
  std::vector<std::byte> frame(std::max(kMinFrame, EthernetView::kSize + Ipv4View::kSize + icmp_length));
  std::byte* ip = write_ethernet(frame.data(), from.mac, to.mac, kEtherTypeIpv4);
  start_ipv4(ip, kProtocolIcmp, from.ip);
  store_be16(ip + 2, static_cast<uint16_t>(Ipv4View::kSize + icmp_length));
  store_be32(ip + 16, to.ip);
  store_be16(ip + 10, Checksum().add(Bytes(ip, Ipv4View::kSize)).value());

  std::byte* icmp = ip + Ipv4View::kSize;
  store(icmp, IcmpView::kEchoReply);
  store_be16(icmp + 4, request.identifier());
  store_be16(icmp + 6, request.sequence());
  copy_bytes(icmp + IcmpView::kSize, request.payload());
  store_be16(icmp + 2, Checksum().add(Bytes(icmp, icmp_length)).value());
  return frame;
}

void write_synthetic_headers(MutableBytes out42, SocketAddress from, SocketAddress to, Bytes payload) {
  HeaderTemplate(synthetic_mac(from.ip), from, synthetic_mac(to.ip)).write(out42.data(), to, payload.size());
}

}  // namespace sluice::net
