#include "driver/dpdk/udp_ports.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "driver/host/interfaces.hpp"

namespace sluice::dpdk {

UdpPorts::UdpPorts(IpAddress ip)
    : ip_(ip), kernel_has_address_(std::ranges::count(list_interfaces(), ip, &Interface::ip) > 0) {}

uint16_t UdpPorts::reserve(std::optional<PortRange> ports, uint16_t preferred) {
  if (kernel_has_address_) {
    UdpSocket socket({.ip = ip_, .preferred_port = preferred}, ports);
    socket.try_set(SOL_SOCKET, SO_RCVBUF, 0);
    const auto port = static_cast<uint16_t>(socket.local().port);
    taken_.emplace(port, std::move(socket));
    return port;
  }
  constexpr PortRange kDynamicPorts{32768, 65535};
  const PortRange range = ports.value_or(kDynamicPorts);
  uint16_t port = is_within(preferred, range) ? preferred : random_port(range);
  for (int left = range.last - range.first; left >= 0; --left) {
    if (taken_.try_emplace(port).second) return port;
    port = port == range.last ? range.first : port + 1;
  }
  throw Error("every UDP port from {} to {} is taken; give a range with a port for each rank", range.first,
              range.last);
}

std::vector<uint16_t> UdpPorts::reserve_up_to(size_t count, std::optional<PortRange> ports) {
  std::vector<uint16_t> taken;
  try {
    while (taken.size() < count) taken.push_back(reserve(ports));
  } catch (const Error&) {
    return taken;
  }
  return taken;
}

}  // namespace sluice::dpdk
