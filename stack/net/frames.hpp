#pragma once

#include <vector>

#include "stack/net/views.hpp"

// Writes the frames that Sluice sends.
namespace sluice::net {

inline constexpr size_t kMinFrame = 60;
inline constexpr size_t kIpv4DatagramHeaders = EthernetView::kSize + Ipv4View::kSize + UdpView::kSize;

// The bytes before the payload of a datagram from or to that address.
inline size_t datagram_headers(IpAddress ip) { return EthernetView::kSize + udp_overhead(ip); }

struct HostAddress {
  MacAddress mac{};
  IpAddress ip;
};

// The headers of every datagram that goes from one address through one neighbour.
class HeaderTemplate {
 public:
  HeaderTemplate(HostAddress source, MacAddress next_hop);

  // Fills the bytes before a payload. The UDP checksum stays 0: the payload has a CRC.
  void write(std::byte* frame, uint16_t from_port, const SocketAddress& to, size_t payload_size,
             uint8_t ecn = 0) const {
    const auto udp_length = static_cast<uint16_t>(UdpView::kSize + payload_size);
    std::byte* ip = frame + EthernetView::kSize;
    std::byte* udp = ip + (is_ipv6_ ? Ipv6View::kSize : Ipv4View::kSize);
    store(frame, bytes_);
    if (is_ipv6_) {
      store<uint8_t>(ip + 1, ecn << 4);
      store_be16(ip + 4, udp_length);
      store(ip + 24, to.ip);
    } else {
      const auto ip_length = static_cast<uint16_t>(Ipv4View::kSize + udp_length);
      store(ip + 1, ecn);
      store_be16(ip + 2, ip_length);
      store_be16(ip + 10,
                 Checksum(fixed_fields_).add(uint16_t{ecn}).add(ip_length).add(to.ip.ipv4()).value());
      store_be32(ip + 16, to.ip.ipv4());
    }
    store_be16(udp, from_port);
    store_be16(udp + 2, static_cast<uint16_t>(to.port));
    store_be32(udp + 4, uint32_t{udp_length} << 16);
  }

 private:
  std::array<std::byte, 40> bytes_{};  // up to the end of the source address, at least
  Checksum fixed_fields_;
  bool is_ipv6_;
};

// IPv6 does not allow a datagram without one. The frame's headers are written.
void add_ipv6_udp_checksum(std::byte* frame, Bytes payload);

using Frame = std::vector<std::byte>;

// By ARP, or by IPv6's neighbour discovery (RFC 4861).
Frame neighbour_request(HostAddress from, IpAddress wanted);
// A request that came from no address is answered to all.
Frame neighbour_reply(HostAddress from, HostAddress to);

// Corrects what neighbours and switches know of our address (RFC 5227, and RFC 4861, 7.2.6).
Frame announcement(HostAddress from);

// Tells switches that we listen to the group to which requests for our address go (MLD, RFC 2710).
Frame listener_report(HostAddress from);

Frame echo_reply(HostAddress from, HostAddress to, const IcmpView& request);

// Headers for a capture of a kernel socket, which shows none. Each MAC address is 02:00 and the end of the IP
// address. Returns their size.
size_t write_synthetic_headers(MutableBytes room, SocketAddress from, SocketAddress to, Bytes payload);

}  // namespace sluice::net
