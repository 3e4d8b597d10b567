#include "base/socket_address.hpp"

#include <fmt/core.h>

namespace sluice {

std::string ip_to_string(uint32_t ip) {
  return fmt::format("{}.{}.{}.{}", ip >> 24, (ip >> 16) & 0xff, (ip >> 8) & 0xff, ip & 0xff);
}

std::string to_string(SocketAddress address) {
  return fmt::format("{}:{}", ip_to_string(address.ip), address.port);
}

}  // namespace sluice
