#pragma once

#include <map>
#include <optional>
#include <vector>

#include "driver/host/udp_socket.hpp"

namespace sluice::dpdk {

// The UDP ports that an Ethernet device has taken on its address. If the kernel has that address too, a
// socket holds each: the kernel would otherwise give the port away, or answer its frames with "port
// unreachable".
class UdpPorts {
 public:
  explicit UdpPorts(IpAddress ip);

  // Throws Error.
  uint16_t reserve(std::optional<PortRange> ports, uint16_t preferred = 0);
  // As many as are free.
  std::vector<uint16_t> reserve_up_to(size_t count, std::optional<PortRange> ports);
  void release(uint16_t port) { taken_.erase(port); }

 private:
  IpAddress ip_;
  bool kernel_has_address_;
  std::map<uint16_t, std::optional<UdpSocket>> taken_;
};

}  // namespace sluice::dpdk
