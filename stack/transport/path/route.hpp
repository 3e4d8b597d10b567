#pragma once

#include <cstdint>

namespace sluice::transport {

// A path and a source port, each by its index. Switches and bonds choose their links by the port, so only
// packets of one route stay in order.
struct Route {
  uint8_t path = 0;
  uint8_t port = 0;

  friend bool operator==(const Route&, const Route&) = default;
};

// The port for the n-th packet to an address that may lead nowhere. Such packets wait for ARP at the cost of
// their socket, which had better not be the first one.
inline uint8_t port_for_trial(unsigned n, uint8_t source_ports) {
  return static_cast<uint8_t>((n + 1) % source_ports);
}

}  // namespace sluice::transport
