#include "pcap/decode/tunnels.hpp"

#include <netinet/in.h>

#include "stack/net/views.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::pcap {
namespace {

using net::load_be16;
using net::load_be32;

constexpr uint16_t kFirstEtherType = 0x0600;  // below it are the lengths of IEEE 802.3, as spanning tree has

constexpr size_t kIpv6Size = 40;

constexpr uint16_t kEspPort = 4500;
constexpr uint16_t kGrePort = 4754;
constexpr uint16_t kVxlanPort = 4789;
constexpr uint16_t kVxlanGpePort = 4790;
constexpr uint16_t kGenevePort = 6081;
constexpr uint16_t kSflowPort = 6343;
constexpr uint16_t kMplsPort = 6635;
constexpr uint16_t kLinuxVxlanPort = 8472;

uint8_t byte(Bytes bytes, size_t offset) { return load<uint8_t>(&bytes[offset]); }

bool fits(size_t stated, size_t length) {
  constexpr size_t kFrameCheckSequence = 4;
  return stated == length || stated + kFrameCheckSequence == length;
}

bool is_ipv4_header(Bytes bytes) {
  const size_t size = (byte(bytes, 0) & 0xfU) * size_t{4};
  return byte(bytes, 0) >> 4 == 4 && size >= net::Ipv4View::kSize && size <= bytes.size() &&
         net::Checksum().add(bytes.first(size)).value() == 0;
}

// It has no checksum, so every field must be likely, or random bytes would pass too often.
bool is_ipv6_header(Bytes bytes) {
  constexpr std::array<uint8_t, 11> kLikelyNext = {
      IPPROTO_HOPOPTS, IPPROTO_IPIP, IPPROTO_TCP,    IPPROTO_IPV6,    IPPROTO_ROUTING, IPPROTO_FRAGMENT,
      IPPROTO_GRE,     IPPROTO_ESP,  IPPROTO_ICMPV6, IPPROTO_DSTOPTS, IPPROTO_ETHERNET};
  const auto is_assigned = [](uint8_t prefix) { return prefix >> 4 == 2 || prefix >= 0xfc; };
  if (byte(bytes, 0) >> 4 != 6 || bytes.size() < kIpv6Size + net::UdpView::kSize) return false;
  if (byte(bytes, 6) == IPPROTO_UDP) return load_be16(&bytes[kIpv6Size + 4]) == load_be16(&bytes[4]);
  return std::ranges::count(kLikelyNext, byte(bytes, 6)) > 0 && is_assigned(byte(bytes, 8)) &&
         is_assigned(byte(bytes, 24));
}

// RFC 7348, with the flag of group policy; draft-ietf-nvo3-vxlan-gpe; RFC 8926; draft-ietf-intarea-gue.
bool is_vxlan(Bytes payload) { return (byte(payload, 0) & 0x7f) == 0x08; }
bool is_vxlan_gpe(Bytes payload) { return (byte(payload, 0) & 0xfc) == 0x0c; }
bool is_geneve(Bytes payload) { return byte(payload, 0) >> 6 == 0; }

// Of the header before the IP packet at `inner`.
Header header_by_content(Bytes payload, size_t inner) {
  constexpr size_t kEthernet = net::EthernetView::kSize;
  if (inner == 0) return Header::kFou;
  const uint8_t first = byte(payload, 0);
  const uint16_t type = load_be16(&payload[2]);
  const size_t geneve = 8 + size_t{4} * first;
  const bool is_ip = type == net::kEtherTypeIpv4 || type == kTypeIpv6;
  if (is_geneve(payload) && (is_ip ? inner == geneve : type == kTypeBridged && inner >= geneve + kEthernet))
    return Header::kGeneve;
  const bool names_ip = byte(payload, 1) == IPPROTO_IPIP || byte(payload, 1) == IPPROTO_IPV6;
  if (first >> 5 == 0 && names_ip && inner == 4 + size_t{4} * first) return Header::kGue;
  if (is_vxlan_gpe(payload) && inner >= 8) return Header::kVxlanGpe;
  if (is_vxlan(payload) && inner >= 8 + kEthernet) return Header::kVxlan;
  return Header::kUnknown;
}

}  // namespace

std::optional<size_t> find_ip_packet(Bytes payload, size_t length) {
  for (size_t at = 0; at <= kMaxTunnelHeader && at + net::Ipv4View::kSize <= payload.size(); at++) {
    // The length goes first: it seldom fits, so the processor foresees the branch.
    const Bytes rest = payload.subspan(at);
    if (fits(load_be16(&rest[2]), length - at) && is_ipv4_header(rest)) return at;
    if (fits(kIpv6Size + load_be16(&rest[4]), length - at) && is_ipv6_header(rest)) return at;
  }
  return std::nullopt;
}

std::optional<Header> udp_tunnel_of(const Path& path, Bytes payload, size_t length) {
  // A rank may happen to have a tunnel's port.
  const Bytes magic = bytes_of(wire::kMagic);
  if (payload.empty() || std::ranges::equal(payload.first(std::min(payload.size(), magic.size())), magic))
    return std::nullopt;
  const uint16_t port = path.to.port;
  if (port == kVxlanPort || port == kLinuxVxlanPort || port == kVxlanGpePort) {
    if (is_vxlan(payload)) return Header::kVxlan;
    if (is_vxlan_gpe(payload)) return Header::kVxlanGpe;
  }
  if (payload.size() < 4) return std::nullopt;
  const bool has_type = load_be16(&payload[2]) >= kFirstEtherType;
  if (port == kGenevePort && has_type && is_geneve(payload)) return Header::kGeneve;
  if (port == kGrePort && has_type) return Header::kGre;
  if (const uint8_t time_to_live = byte(payload, 3); port == kMplsPort && time_to_live > 0)
    return Header::kMpls;
  if (port == kSflowPort) return std::nullopt;  // its samples would look like a flow that loses most frames
  const auto inner = find_ip_packet(payload, length);
  return inner ? std::optional(header_by_content(payload, *inner)) : std::nullopt;
}

// RFC 3948, where an index of 0 marks IKE; section 5.4.6 of WireGuard's paper.
Opaque udp_encryption_of(const Path& path, Bytes payload, size_t length) {
  if (payload.size() < 4) return Opaque::kNone;
  const uint32_t start = load_be32(payload.data());
  if ((path.to.port == kEspPort || path.from.port == kEspPort) && start != 0) return Opaque::kEsp;
  return start == 0x04000000 && length >= 32 ? Opaque::kWireGuard : Opaque::kNone;
}

bool is_final_ether_type(uint16_t type) {
  // ARP, wake-on-LAN, MOP, RARP, LACP, PPPoE discovery, 802.1X, experiments (a capture's own note), LLDP,
  // PTP, CFM, FCoE and its set-up, RoCE 1, loop detection.
  constexpr std::array<uint16_t, 15> kFinal = {0x0806, 0x0842, 0x6002, 0x8035, 0x8809, 0x8863, 0x888e, 0x88b5,
                                               0x88cc, 0x88f7, 0x8902, 0x8906, 0x8914, 0x8915, 0x9000};
  return type < kFirstEtherType || std::ranges::count(kFinal, type) > 0;
}

bool is_final_ip_protocol(uint8_t protocol) {
  constexpr uint8_t kEigrp = 88;
  constexpr uint8_t kOspf = 89;
  constexpr uint8_t kVrrp = 112;
  constexpr std::array<uint8_t, 13> kFinal = {
      IPPROTO_ICMP, IPPROTO_IGMP, IPPROTO_TCP, IPPROTO_DCCP, IPPROTO_RSVP, IPPROTO_ICMPV6, IPPROTO_NONE,
      kEigrp,       kOspf,        IPPROTO_PIM, kVrrp,        IPPROTO_SCTP, IPPROTO_UDPLITE};
  return std::ranges::count(kFinal, protocol) > 0;
}

}  // namespace sluice::pcap
