#include "driver/bypass/udp_ports.hpp"

#include "base/error.hpp"

namespace sluice {

UdpSocket hold_udp_port(IpAddress ip, std::optional<PortRange> ports, uint16_t preferred) {
  // A socket whose port the kernel has chosen can give it up for another.
  UdpSocket socket({.ip = ip, .preferred_port = preferred, .may_be_foreign = true},
                   ports.value_or(kDynamicPorts));
  socket.try_set(SOL_SOCKET, SO_RCVBUF, 0);
  shutdown(socket.fd(), SHUT_WR);  // takes effect, though it reports that the socket is not connected
  return socket;
}

std::vector<UdpSocket> hold_udp_ports(DeviceInfo& info, const DriverOptions& options) {
  std::vector<UdpSocket> held;
  if (!options.is_shared)
    info.local.port =
        held.emplace_back(hold_udp_port(info.local.ip, options.ports, options.preferred_port)).local().port;
  try {
    while (info.attachment.source_ports < source_ports_within(options.ports)) {
      const UdpSocket& more = held.emplace_back(hold_udp_port(info.local.ip, options.ports));
      info.more_ports.push_back(static_cast<uint16_t>(more.local().port));
      info.attachment.source_ports++;
    }
  } catch (const Error&) {
    return held;
  }
  return held;
}

}  // namespace sluice
