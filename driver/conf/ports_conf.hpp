#pragma once

#include <string_view>

#include "driver/spec.hpp"

namespace sluice {

inline constexpr std::string_view kPortsConf = "/etc/sluice/ports.conf";

// What the kernel would know about a port, if it had it.
struct PortAddress {
  Subnet subnet;
  IpAddress gateway;  // if there is one
  uint16_t vlan = 0;  // 0 for none
  uint32_t mtu = 0;   // 0 for the largest that is safe
};

// Looks the device up in the text of ports.conf. Throws Error if any line is wrong, or none is for the
// device.
PortAddress find_port_address(std::string_view conf, const DeviceSpec& device);

// The device's inline address, or else the one in ports.conf.
PortAddress port_address(const DeviceSpec& device);

}  // namespace sluice
