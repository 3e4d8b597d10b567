#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "driver/subnet.hpp"

namespace sluice {

// The kernel interface that the user asked for: by name, by subnet, or neither.
struct InterfaceSpec {
  std::string name;
  std::optional<Subnet> subnet;
};

struct DeviceSpec {
  std::string name;       // "0000:3b:00.1", always with its domain, or "net_af_packet0"
  std::string arguments;  // empty, or ",iface=eth1"
  bool is_pci = false;
  std::optional<Subnet> address;

  std::string text() const { return name + arguments; }
  std::optional<std::string> argument(std::string_view key) const;
};

struct DriverSpec {
  enum class Kind { kAuto, kNic, kUdp, kMemif, kDpdk, kXdp, kVerbs };
  Kind kind = Kind::kAuto;
  InterfaceSpec interface;          // for kUdp and kXdp
  std::vector<DeviceSpec> devices;  // for kDpdk
  std::string rdma_device;          // for kVerbs; empty for any
};

// These check the syntax only, and look at nothing on this host. They throw Error.
DriverSpec parse_driver_spec(std::string_view text);
DeviceSpec parse_device_spec(std::string_view text);

}  // namespace sluice
