#pragma once

#include <vector>

#include "driver/device.hpp"
#include "driver/host/udp_socket.hpp"

// A kernel socket holds each UDP port of an Ethernet device, whether or not the kernel has its address. The
// kernel then neither gives the port away, nor answers its frames with "port unreachable".
namespace sluice {

// Such a socket can neither send nor be bound anew, so anybody may be given it. Throws Error.
UdpSocket hold_udp_port(IpAddress ip, std::optional<PortRange> ports, uint16_t preferred = 0);

// Takes the device's own port unless it is shared, and as many to send from as are free, and notes them in
// `info`. Throws Error.
std::vector<UdpSocket> hold_udp_ports(DeviceInfo& info, const DriverOptions& options);

}  // namespace sluice
