#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "base/ip/socket_address.hpp"

namespace sluice {

// The most addresses that an endpoint offers, and so the most rails.
inline constexpr size_t kMaxLocators = 8;
// The most UDP ports from which it sends on one rail. The first is the one that it listens on.
inline constexpr size_t kMaxSourcePorts = 32;

// One address of an endpoint, and what its host knows of the link there. The handshake carries it as it is.
struct Locator {
  static constexpr uint8_t kDefaultRoute = 1;  // leaves by this link
  static constexpr uint8_t kTunnel = 2;
  static constexpr uint8_t kFar = 4;         // its NIC is on another NUMA node than the rank
  static constexpr uint8_t kHostRouted = 8;  // it is on no link, and routes lead to it over any

  SocketAddress socket;
  uint32_t megabits = 0;
  uint16_t max_packet = 0;
  uint8_t prefix_length = 0;
  uint8_t flags = 0;

  bool has(uint8_t flag) const { return (flags & flag) != 0; }
  bool is_on_link(IpAddress ip) const {
    return prefix_length > 0 && Subnet{socket.ip, prefix_length}.contains(ip);
  }

  // Greater is better.
  auto merit() const {
    // IPv6's longer header is no smaller MTU.
    const uint32_t mtu = max_packet + udp_overhead(socket.ip);
    return std::tuple(!has(kTunnel), megabits, mtu, !has(kDefaultRoute), has(kHostRouted), !has(kFar),
                      !socket.ip.is_ipv6());
  }
};
static_assert(sizeof(Locator) == 28);

// How an endpoint is joined to its networks.
struct Attachment {
  // Each is a rail, unless the kernel routes. Then the best comes first.
  std::vector<Locator> locators;
  // Set where the kernel routes: the link by which it would send to that address. It makes system calls.
  std::function<std::optional<Locator>(IpAddress)> route_to;
  uint8_t source_ports = 1;            // of each rail
  bool first_port_is_fastest = false;  // for the hosts, so the others pay only where the network is the limit

  bool has_rails() const { return !route_to && locators.size() > 1; }
};

}  // namespace sluice
