#pragma once

#include "pcap/decode/layers.hpp"

// Tells whether a payload is a tunnel's, and which. Sites choose their own ports, so the content decides.
namespace sluice::pcap {

inline constexpr uint16_t kTypeIpv6 = 0x86dd;
inline constexpr uint16_t kTypeBridged = 0x6558;

// Past the longest Geneve header, and an Ethernet header with tags.
inline constexpr size_t kMaxTunnelHeader = 320;
inline constexpr size_t kSearchedBytes = kMaxTunnelHeader + 48;  // with the headers of IPv6 and UDP

// Where an IP packet starts that ends with the payload, of which `length` bytes were on the wire.
std::optional<size_t> find_ip_packet(Bytes payload, size_t length);

// The header that starts a UDP payload to this port, if it is a tunnel's.
std::optional<Header> udp_tunnel_of(const Path& path, Bytes payload, size_t length);

// kEsp, kWireGuard or kNone.
Opaque udp_encryption_of(const Path& path, Bytes payload, size_t length);

// Whether the protocol is known, and carries no other hosts' packets.
bool is_final_ether_type(uint16_t type);
bool is_final_ip_protocol(uint8_t protocol);

}  // namespace sluice::pcap
