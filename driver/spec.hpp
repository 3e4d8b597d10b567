#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ip/ip_address.hpp"

namespace sluice {

// The kernel interface that the user asked for: by name, by subnet, or neither.
struct InterfaceSpec {
  std::string name;
  std::optional<Subnet> subnet;

  bool is_named() const { return !name.empty() || subnet; }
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
  std::string socket_file;          // for kNic; empty for the daemon of this network namespace
};

// These check the syntax only, and look at nothing on this host. They throw Error.
// Of a spec with several rails, it checks all and gives the first.
DriverSpec parse_driver_spec(std::string_view text);
DeviceSpec parse_device_spec(std::string_view text);
// A spec for each rail: "udp:a+b" gives "udp:a" and "udp:b", and "dpdk:a+b;c+d" gives "dpdk:a;c" and
// "dpdk:b;d".
std::vector<std::string> split_rails(std::string_view text);

}  // namespace sluice
