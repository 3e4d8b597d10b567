#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace sluice {

// An address of either IP version, as IPv6 has it on the wire: one of IPv4 is "mapped" (RFC 4291, 2.5.5.2).
class IpAddress {
 public:
  constexpr IpAddress() = default;  // unspecified
  // From IPv4's number, in which 10.0.0.1 is 0x0a000001. 0 is unspecified.
  constexpr IpAddress(uint32_t ipv4) : words_{0, 0, ipv4 == 0 ? 0 : kMapped, __builtin_bswap32(ipv4)} {}

  // From the 4 or 16 bytes that a header has.
  static IpAddress from_wire(Bytes bytes) {
    return bytes.size() == 4 ? __builtin_bswap32(load<uint32_t>(bytes.data()))
                             : load<IpAddress>(bytes.data());
  }
  Bytes on_wire() const { return bytes_of(words_).last(is_ipv6() ? 16 : 4); }

  bool is_set() const { return *this != IpAddress(); }
  bool is_ipv6() const { return (words_[0] | words_[1] | (words_[2] ^ kMapped)) != 0 && is_set(); }
  uint32_t ipv4() const { return __builtin_bswap32(words_[3]); }

  bool is_loopback() const;
  // IPv6's, which mean nothing without an interface.
  bool is_link_local() const;
  // Not unspecified, loopback, multicast or broadcast (RFC 1122, 3.2.1.3).
  bool is_unicast() const;

  friend bool operator==(const IpAddress& a, const IpAddress& b) {
    return std::memcmp(&a, &b, sizeof a) == 0;
  }
  friend auto operator<=>(const IpAddress& a, const IpAddress& b) {
    return std::memcmp(&a, &b, sizeof a) <=> 0;
  }

 private:
  static constexpr uint32_t kMapped = 0xffff0000;

  std::array<uint32_t, 4> words_{};
};

// An address, and the length of its network's prefix.
struct Subnet {
  IpAddress ip;
  uint8_t prefix_length = 0;

  bool contains(IpAddress other) const;

  friend bool operator==(const Subnet&, const Subnet&) = default;
};

// The bytes of the IP and UDP headers of a datagram from or to that address.
inline uint32_t udp_overhead(IpAddress ip) { return ip.is_ipv6() ? 48 : 28; }

std::string to_string(IpAddress ip);
// Nothing unless the whole text is an address. One of IPv6 may stand in brackets.
std::optional<IpAddress> parse_ip(std::string_view text);

}  // namespace sluice

template <>
struct std::hash<sluice::IpAddress> {
  size_t operator()(const sluice::IpAddress& ip) const {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(&ip), sizeof ip});
  }
};
