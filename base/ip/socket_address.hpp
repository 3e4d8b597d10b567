#pragma once

#include "base/ip/ip_address.hpp"

namespace sluice {

struct SocketAddress {
  IpAddress ip;
  uint32_t port = 0;  // 32 bits, since not every driver's port is UDP's

  friend bool operator==(const SocketAddress&, const SocketAddress&) = default;
};

// "10.1.0.7:7000" or "[fd00::7]:7000"
std::string to_string(SocketAddress address);
std::optional<SocketAddress> parse_socket_address(std::string_view text);

}  // namespace sluice
