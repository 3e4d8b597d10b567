#include "pcap/decode/layers.hpp"

#include <netinet/in.h>
#include <pcap/dlt.h>

#include "pcap/decode/tunnels.hpp"
#include "stack/net/views.hpp"

namespace sluice::pcap {
namespace {

using net::load_be16;

constexpr uint16_t kTypeServiceVlan = 0x88a8;
constexpr uint16_t kTypeOldServiceVlan = 0x9100;
constexpr uint16_t kTypeMacControl = 0x8808;
constexpr uint16_t kTypePpp = 0x880b;
constexpr uint16_t kTypeErspan = 0x88be;
constexpr uint16_t kTypeErspan3 = 0x22eb;
constexpr uint16_t kTypeMpls = 0x8847;
constexpr uint16_t kTypeMplsMulticast = 0x8848;
constexpr uint16_t kTypeMacsec = 0x88e5;

// Each step takes one header off the front and calls the step for what follows.
class Stripper {
 public:
  Stripper(const Record& record, Layers& layers)
      : out_(layers),
        start_(record.bytes.data()),
        rest_(record.bytes),
        uncaptured_(record.length - std::min<size_t>(record.length, record.bytes.size())) {}

  void link(int type) {
    switch (type) {
      case DLT_EN10MB: return ethernet();
      case DLT_LINUX_SLL: return typed(Header::kCooked, 16, 14);
      case DLT_LINUX_SLL2: return typed(Header::kCooked, 20, 0);
      case DLT_NULL:
      case DLT_LOOP:
        // Its address family differs between systems; the IP version does not.
        if (take(Header::kLoopback, 4)) ip();
        return;
      case DLT_RAW:
      case DLT_IPV4:
      case DLT_IPV6: return ip();
      default: out_.stop = StopReason::kUnknownLink; out_.opaque = Opaque::kUnknownLink;
    }
  }

 private:
  uint8_t byte(size_t offset) const { return load<uint8_t>(&rest_[offset]); }
  uint16_t word(size_t offset) const { return load_be16(&rest_[offset]); }

  size_t wire_length() const { return rest_.size() + uncaptured_; }

  bool is_too_cut_to_search(size_t length) const { return rest_.size() < std::min(length, kSearchedBytes); }

  void note_lack_of(size_t size) {
    if (out_.stop == StopReason::kNone)
      out_.stop = size <= wire_length() ? StopReason::kTruncated : StopReason::kMalformed;
  }

  bool has(size_t size) {
    if (size <= rest_.size()) return true;
    note_lack_of(size);
    if (out_.stop != StopReason::kMalformed) out_.opaque = Opaque::kTruncated;
    return false;
  }

  bool take(Header header, size_t size) {
    if (!has(size)) return false;
    if (out_.count == Layers::kMaxHeaders) {
      out_.stop = StopReason::kTooDeep;
      out_.opaque = Opaque::kTooDeep;
      return false;
    }
    out_.places[out_.count++] = {header, static_cast<uint32_t>(rest_.data() - start_),
                                 static_cast<uint32_t>(size)};
    rest_ = rest_.subspan(size);
    return true;
  }

  // A header says how much belongs to it. The rest is padding, or a frame check sequence.
  void limit_to(size_t length) {
    if (length > rest_.size()) note_lack_of(length);
    rest_ = rest_.first(std::min(length, rest_.size()));
    uncaptured_ = std::min(uncaptured_, length - rest_.size());
  }

  void typed(Header header, size_t size, size_t type_offset) {
    if (!has(size)) return;
    const uint16_t type = word(type_offset);
    if (take(header, size)) ether_type(type);
  }

  void ethernet() { typed(Header::kEthernet, net::EthernetView::kSize, 12); }

  void ether_type(uint16_t type) {
    switch (type) {
      case net::kEtherTypeIpv4: return ipv4();
      case kTypeIpv6: return ipv6();
      case net::kEtherTypeVlan:
      case kTypeServiceVlan:
      case kTypeOldServiceVlan: return typed(Header::kVlan, net::VlanView::kSize, 2);
      case kTypeMacControl: out_.is_pause = has(2) && (word(0) == 0x0001 || word(0) == 0x0101); return;
      case kTypeMpls:
      case kTypeMplsMulticast: return mpls();
      case kTypeMacsec: out_.opaque = Opaque::kMacsec; return;
      default: break;
    }
    if (is_final_ether_type(type)) return;
    // An IP packet right here means that the type was damaged, and no receiver took the frame.
    if (find_ip_packet(rest_, wire_length()) != 0) return unknown(wire_length());
    out_.opaque = Opaque::kUnknownEncapsulation;
  }

  // For a header that has no step: goes on at the IP packet behind it, if there is one.
  void unknown(size_t length) {
    const auto inner = find_ip_packet(rest_, length);
    if (!inner)
      out_.opaque = is_too_cut_to_search(length) ? Opaque::kTruncated : Opaque::kUnknownEncapsulation;
    if (inner && take(Header::kUnknown, *inner)) ip();
  }

  void ip() {
    if (!has(1)) return;
    if (byte(0) >> 4 == 4) return ipv4();
    if (byte(0) >> 4 == 6) return ipv6();
    out_.opaque = Opaque::kUnknownEncapsulation;
  }

  void set_addresses(uint16_t version, size_t offset, size_t size) {
    for (Socket* socket : {&out_.path.from, &out_.path.to}) {
      *socket = {.version = version, .port = socket->port};
      std::memcpy(socket->ip.data(), &rest_[offset], size);
      offset += size;
    }
  }

  // More followed on the wire than the tunnel has brought.
  void note_cut_by_tunnel() {
    out_.is_cut_by_tunnel = true;
    uncaptured_ = UINT16_MAX;
  }

  // A fragment of a tunnel holds the start of a packet that was itself whole.
  void enter_ip() {
    is_routed_ = false;
    if (out_.stop != StopReason::kFragment) return;
    out_.stop = StopReason::kNone;
    note_cut_by_tunnel();
  }

  void ipv4() {
    enter_ip();
    if (!has(net::Ipv4View::kSize)) return;
    const size_t size = (byte(0) & 0xfU) * size_t{4};
    if (!has(size)) return;
    // Segmentation offload leaves the length 0.
    const size_t length = word(2) == 0 ? wire_length() : word(2);
    if (byte(0) >> 4 != 4 || size < net::Ipv4View::kSize || size > length) {
      out_.stop = StopReason::kMalformed;
      return;
    }
    set_addresses(4, 12, 4);
    out_.ip_checksum = net::Checksum().add(rest_.first(size)).value() == 0 ? Checksum::kGood
                       : word(10) == 0                                     ? Checksum::kOffloaded
                                                                           : Checksum::kBad;
    const uint16_t fragment = word(6) & 0x3fff;
    const uint8_t protocol = byte(9);
    limit_to(length);
    out_.ip_packet = rest_;
    if (!take(Header::kIpv4, size)) return;
    if (fragment != 0) out_.stop = StopReason::kFragment;
    (fragment & 0x1fff) == 0 ? transport(protocol) : later_fragment(protocol);
  }

  void later_fragment(uint8_t protocol) {
    if (!is_final_ip_protocol(protocol)) out_.opaque = Opaque::kFragment;
  }

  // RFC 8200.
  void ipv6() {
    enter_ip();
    size_t size = 40;
    if (!has(size)) return;
    set_addresses(6, 8, 16);
    out_.ip_checksum = Checksum::kAbsent;
    if (word(4) != 0) limit_to(size + word(4));
    out_.ip_packet = rest_;
    uint8_t next = byte(6);
    bool is_first = true;
    while (is_first && (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS ||
                        next == IPPROTO_FRAGMENT)) {
      if (!has(size + 8)) return;
      const bool is_fragment = next == IPPROTO_FRAGMENT;
      is_routed_ |= next == IPPROTO_ROUTING;
      if (is_fragment && (word(size + 2) & 0xfff9) != 0) out_.stop = StopReason::kFragment;
      is_first = !is_fragment || word(size + 2) >> 3 == 0;
      next = byte(size);
      size += is_fragment ? 8 : 8 * (size_t{1} + byte(size + 1));
    }
    if (take(Header::kIpv6, size)) is_first ? transport(next) : later_fragment(next);
  }

  void transport(uint8_t protocol) {
    switch (protocol) {
      case IPPROTO_UDP: return udp();
      case IPPROTO_GRE: return gre();
      case IPPROTO_IPIP: return ipv4();
      case IPPROTO_IPV6: return ipv6();
      case IPPROTO_ETHERNET: return ethernet();
      case IPPROTO_MPLS: return mpls();
      case IPPROTO_AH: return authentication();
      case IPPROTO_ESP: out_.opaque = Opaque::kEsp; return;
      case IPPROTO_TCP: out_.tcp_segment = rest_; return;
      default:
        if (!is_final_ip_protocol(protocol)) unknown(wire_length());
    }
  }

  // RFC 4302.
  void authentication() {
    if (!has(2)) return;
    const uint8_t next = byte(0);
    if (take(Header::kAh, 4 * (size_t{2} + byte(1)))) transport(next);
  }

  void udp() {
    if (!has(net::UdpView::kSize)) return;
    out_.has_ports = true;
    out_.path.from.port = word(0);
    out_.path.to.port = word(2);
    const size_t length = word(4) == 0 ? wire_length() : word(4);
    if (length < net::UdpView::kSize) {
      out_.stop = StopReason::kMalformed;
      return;
    }
    limit_to(length);
    const Bytes datagram = rest_;
    if (!take(Header::kUdp, net::UdpView::kSize)) return;
    const size_t payload_length = length - net::UdpView::kSize;
    if (const auto tunnel = udp_tunnel_of(out_.path, rest_, payload_length))
      return udp_tunnel(*tunnel, payload_length);
    out_.opaque = udp_encryption_of(out_.path, rest_, payload_length);
    if (out_.opaque == Opaque::kNone && is_too_cut_to_search(payload_length))
      out_.opaque = Opaque::kTruncated;
    out_.is_datagram = true;
    out_.payload = rest_;
    out_.payload_length = payload_length;
    // With a routing header, the checksum covers an address other than the one in the IP header.
    if (datagram.size() == length && !is_routed_) out_.udp_checksum = udp_checksum(datagram);
  }

  void udp_tunnel(Header header, size_t length) {
    switch (header) {
      case Header::kVxlan:
        if (take(header, 8)) ethernet();
        return;
      case Header::kFou:
        if (take(header, 0)) ip();
        return;
      case Header::kGue:
        if (take(header, 4 + size_t{4} * byte(0))) ip();
        return;
      case Header::kVxlanGpe: return vxlan_gpe();
      case Header::kGeneve: return geneve();
      case Header::kGre: return gre();
      case Header::kMpls: return mpls();
      default: return unknown(length);
    }
  }

  // draft-ietf-nvo3-vxlan-gpe.
  void vxlan_gpe() {
    if (!has(8)) return;
    const uint8_t next = byte(3);
    if (!take(Header::kVxlanGpe, 8)) return;
    if (next == 1 || next == 2) return ip();
    if (next == 3) return ethernet();
    next == 5 ? mpls() : unknown(wire_length());
  }

  // RFC 8926.
  void geneve() {
    if (!has(8)) return;
    const uint16_t type = word(2);
    if (take(Header::kGeneve, 8 + size_t{4} * byte(0))) type == kTypeBridged ? ethernet() : ether_type(type);
  }

  // RFC 3032 and RFC 4448. Nothing says what follows the labels, and a MAC address may start as IP does.
  void mpls() {
    size_t size = 4;
    while (has(size + 1) && (byte(size - 2) & 1) == 0) size += 4;
    if (size >= rest_.size()) return;
    const auto inner = find_ip_packet(rest_.subspan(size), wire_length() - size);
    const bool has_control_word = inner == 4 + net::EthernetView::kSize && byte(size) >> 4 == 0;
    if (!take(Header::kMpls, has_control_word ? size + 4 : size)) return;
    if (has_control_word || inner == net::EthernetView::kSize) return ethernet();
    inner == 0 || (!inner && uncaptured_ == 0) ? ip() : unknown(wire_length());
  }

  Checksum udp_checksum(Bytes datagram) const {
    const uint16_t stored = load_be16(&datagram[6]);
    if (stored == 0) return Checksum::kAbsent;
    net::Checksum sum;
    sum.add(bytes_of(out_.path.from.ip)).add(bytes_of(out_.path.to.ip)).add(IPPROTO_UDP);
    sum.add(static_cast<uint32_t>(datagram.size()));
    // The kernel leaves the sum of the pseudo-header for the NIC to go on from.
    const bool is_unfinished = stored == static_cast<uint16_t>(~sum.value());
    if (sum.add(datagram).value() == 0) return Checksum::kGood;
    return is_unfinished ? Checksum::kOffloaded : Checksum::kBad;
  }

  // RFC 2784, RFC 2890 and RFC 2637; draft-foschiano-erspan.
  void gre() {
    constexpr uint16_t kOptionalFields = 0xb080;  // checksum, key, sequence number, PPTP's ack
    constexpr uint16_t kSequenced = 0x1000;
    constexpr uint16_t kRoutingOrLaterVersion = 0x4006;
    if (!has(4)) return;
    const uint16_t flags = word(0);
    const uint16_t type = word(2);
    if ((flags & kRoutingOrLaterVersion) != 0) return unknown(wire_length());
    if (!take(Header::kGre, size_t{4} * (1 + std::popcount<uint16_t>(flags & kOptionalFields)))) return;
    if (type == kTypePpp) return ppp();
    if (type == kTypeBridged) return ethernet();
    if (type == kTypeErspan3 || (type == kTypeErspan && (flags & kSequenced) != 0)) return erspan();
    if (type != kTypeErspan) return ether_type(type);
    if (take(Header::kErspan1, 0)) ethernet();
  }

  // RFC 1661. The address, the control field and the protocol's first byte may each be left out.
  void ppp() {
    if (wire_length() < 4 || !has(4)) return;
    size_t size = word(0) == 0xff03 ? 2 : 0;
    size += byte(size) == 0 ? 2 : 1;
    const uint8_t protocol = byte(size - 1);
    if ((protocol == 0x21 || protocol == 0x57) && take(Header::kPpp, size)) return ip();
    // Those of link control start with an even byte.
    if (protocol % 2 == 1 && out_.opaque == Opaque::kNone) unknown(wire_length());
  }

  void erspan() {
    if (!has(8)) return;
    // The switch cut the frame short, and says so.
    if ((byte(2) & 0x04) != 0) note_cut_by_tunnel();
    if (byte(0) >> 4 != 2) {
      if (take(Header::kErspan2, 8)) ethernet();
      return;
    }
    if (!has(12)) return;
    const unsigned frame_type = word(10) >> 10 & 0x1f;
    if (!take(Header::kErspan3, (byte(11) & 1) != 0 ? 20 : 12)) return;
    if (frame_type == 0) return ethernet();
    frame_type == 2 ? ip() : unknown(wire_length());
  }

  Layers& out_;
  const std::byte* start_;
  Bytes rest_;
  size_t uncaptured_;  // how much more followed on the wire
  bool is_routed_ = false;
};

}  // namespace

std::string_view name_of(Header header) {
  constexpr std::array kNames = {
      "ethernet", "cooked",  "loopback", "ipv4",      "ipv6",   "udp", "vlan", "gre",  "ppp", "erspan1",
      "erspan2",  "erspan3", "vxlan",    "vxlan_gpe", "geneve", "gue", "fou",  "mpls", "ah",  "unknown"};
  static_assert(kNames.size() == kHeaderKinds);
  return kNames[static_cast<size_t>(header)];
}

std::string_view name_of(Opaque opaque) {
  constexpr std::array kNames = {"",         "esp",       "wireguard", "macsec",      "unknown_encapsulation",
                                 "fragment", "truncated", "too_deep",  "unknown_link"};
  static_assert(kNames.size() == kOpaqueKinds);
  return kNames[static_cast<size_t>(opaque)];
}

bool is_known_link(int link_type) { return strip({.link_type = link_type}).stop != StopReason::kUnknownLink; }

Layers strip(const Record& record) {
  Layers layers;
  Stripper(record, layers).link(record.link_type);
  return layers;
}

}  // namespace sluice::pcap
