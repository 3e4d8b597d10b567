#include "base/ip/socket_address.hpp"

#include <charconv>

#include "base/format.hpp"

namespace sluice {

std::string to_string(SocketAddress address) {
  const std::string ip = to_string(address.ip);
  return fmt::format("{}:{}", address.ip.is_ipv6() ? "[" + ip + "]" : ip, address.port);
}

std::optional<SocketAddress> parse_socket_address(std::string_view text) {
  const size_t colon = text.rfind(':');
  const std::optional<IpAddress> ip = parse_ip(text.substr(0, colon));
  if (colon == std::string_view::npos || !ip || ip->is_ipv6() != text.starts_with('[')) return std::nullopt;
  const char* last = text.data() + text.size();
  uint32_t port = 0;
  const auto [end, error] = std::from_chars(text.data() + colon + 1, last, port);
  if (error != std::errc() || end != last) return std::nullopt;
  return SocketAddress{*ip, port};
}

}  // namespace sluice
