#include "driver/dpdk/udp_ports.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "driver/host/interfaces.hpp"

namespace sluice::dpdk {

UdpPorts::UdpPorts(uint32_t ip)
    : ip_(ip), kernel_has_address_(std::ranges::count(list_interfaces(), ip, &Interface::ip) > 0) {}

uint16_t UdpPorts::reserve(std::optional<PortRange> ports) {
  if (kernel_has_address_) {
    UdpSocket socket(ip_, ports);
    socket.try_set(SOL_SOCKET, SO_RCVBUF, 0);
    const auto port = static_cast<uint16_t>(socket.local().port);
    taken_.emplace(port, std::move(socket));
    return port;
  }
  constexpr PortRange kDynamicPorts{49152, 65535};
  const PortRange range = ports.value_or(kDynamicPorts);
  uint16_t port = random_port(range);
  for (int left = range.last - range.first; left >= 0; --left) {
    if (taken_.try_emplace(port).second) return port;
    port = port == range.last ? range.first : port + 1;
  }
  throw Error("every UDP port from {} to {} is taken; give a range with a port for each rank", range.first,
              range.last);
}

}  // namespace sluice::dpdk
