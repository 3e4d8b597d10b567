#pragma once

#include "stack/net/views.hpp"

// Writes the frames that Sluice sends.
namespace sluice::net {

inline constexpr size_t kDatagramHeaders = EthernetView::kSize + Ipv4View::kSize + UdpView::kSize;
inline constexpr size_t kMinFrame = 60;

struct HostAddress {
  MacAddress mac{};
  uint32_t ip = 0;
};

// The headers of every datagram that goes from one socket through one neighbour.
class HeaderTemplate {
 public:
  HeaderTemplate(MacAddress source_mac, SocketAddress source, MacAddress next_hop);

  // Fills the kDatagramHeaders bytes before a payload. The UDP checksum stays 0: the payload has a CRC.
  void write(std::byte* frame, SocketAddress to, size_t payload_size, uint8_t ecn = 0) const {
    const auto udp_length = static_cast<uint16_t>(UdpView::kSize + payload_size);
    const auto ip_length = static_cast<uint16_t>(Ipv4View::kSize + udp_length);
    std::byte* ip = frame + EthernetView::kSize;
    std::byte* udp = ip + Ipv4View::kSize;
    store(frame, bytes_);
    store(ip + 1, ecn);
    store_be16(ip + 2, ip_length);
    store_be16(ip + 10, Checksum(fixed_fields_).add(uint16_t{ecn}).add(ip_length).add(to.ip).value());
    store_be32(ip + 16, to.ip);
    store_be16(udp + 2, static_cast<uint16_t>(to.port));
    store_be16(udp + 4, udp_length);
  }

  // The same, from another port of the socket's address.
  void write(std::byte* frame, uint16_t from_port, SocketAddress to, size_t payload_size,
             uint8_t ecn = 0) const {
    write(frame, to, payload_size, ecn);
    store_be16(frame + kDatagramHeaders - UdpView::kSize, from_port);
  }

 private:
  std::array<std::byte, kDatagramHeaders> bytes_{};
  Checksum fixed_fields_;
};

using ArpFrame = std::array<std::byte, kMinFrame>;

ArpFrame arp_request(HostAddress from, uint32_t wanted_ip);
ArpFrame arp_reply(HostAddress from, HostAddress to);

std::vector<std::byte> echo_reply(HostAddress from, HostAddress to, const IcmpView& request);

// Headers for a capture of a kernel socket, which shows none. Each MAC address is 02:00 and the IP address.
void write_synthetic_headers(MutableBytes out42, SocketAddress from, SocketAddress to, Bytes payload);

}  // namespace sluice::net
