#include "base/ip/ip_address.hpp"

#include <arpa/inet.h>

#include <algorithm>

namespace sluice {
namespace {

uint8_t byte_of(IpAddress ip, size_t index) { return std::to_integer<uint8_t>(ip.on_wire()[index]); }

}  // namespace

bool IpAddress::is_loopback() const {
  return is_ipv6() ? *this == std::bit_cast<IpAddress>(in6addr_loopback) : byte_of(*this, 0) == 127;
}

bool IpAddress::is_link_local() const {
  return is_ipv6() && byte_of(*this, 0) == 0xfe && (byte_of(*this, 1) & 0xc0) == 0x80;
}

bool IpAddress::is_unicast() const {
  const uint8_t first = byte_of(*this, 0);
  return first != 0 && !is_loopback() && first < (is_ipv6() ? 0xff : 224);
}

bool Subnet::contains(IpAddress other) const {
  if (ip.is_ipv6() != other.is_ipv6()) return false;
  const size_t whole = prefix_length / 8;
  const int bits = prefix_length % 8;
  return std::ranges::equal(ip.on_wire().first(whole), other.on_wire().first(whole)) &&
         (bits == 0 || (byte_of(ip, whole) ^ byte_of(other, whole)) >> (8 - bits) == 0);
}

std::string to_string(IpAddress ip) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(ip.is_ipv6() ? AF_INET6 : AF_INET, ip.on_wire().data(), text.data(), text.size());
}

std::optional<IpAddress> parse_ip(std::string_view text) {
  const bool is_ipv6 = text.find(':') != std::string_view::npos;
  if (is_ipv6 && text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::array<std::byte, 16> bytes{};
  if (text.find('\0') != std::string_view::npos ||
      inet_pton(is_ipv6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1)
    return std::nullopt;
  return IpAddress::from_wire(Bytes(bytes).first(is_ipv6 ? 16 : 4));
}

}  // namespace sluice
