#pragma once

#include <cstdint>
#include <string>

namespace sluice {

// An IPv4 address and a port, both in host byte order.
struct SocketAddress {
  uint32_t ip = 0;
  uint32_t port = 0;  // 32 bits, since not every driver's port is UDP's

  friend bool operator==(const SocketAddress&, const SocketAddress&) = default;
};

std::string ip_to_string(uint32_t ip);
std::string to_string(SocketAddress address);

}  // namespace sluice
