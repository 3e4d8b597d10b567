#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driver/spec.hpp"

namespace sluice {

inline constexpr uint32_t kMaxMtu = 9000;

// A kernel interface with one of its addresses.
struct Interface {
  std::string name;
  IpAddress ip;  // if it has one
  uint32_t mtu = 0;
  bool up = false;
  bool carrier = false;
  bool loopback = false;
  std::optional<uint32_t> default_route_metric;  // set if a default route leaves by it
  uint8_t prefix_length = 0;
  uint32_t index = 0;
  bool is_tunnel = false;
  bool is_host_routed = false;  // it only holds the address, which is reached through other interfaces
  std::array<uint8_t, 6> mac{};
  bool is_promiscuous = false;
  bool takes_all_groups = false;

  // See examine_link().
  uint32_t megabits = 0;
  int numa_node = -1;
};

std::string host_name();

// An interface with several addresses is listed once for each, the primary one first and IPv4 before IPv6.
// IPv6's link-local and temporary addresses are left out.
std::vector<Interface> list_interfaces();

// These have the same address on every host, and lead to no other.
bool is_container_bridge(std::string_view name);

// False if the interface's driver has no such command.
bool ask_ethtool(const std::string& interface, void* command);

// Nothing unless the interface is a bond.
std::optional<std::vector<std::string>> bond_members(const std::string& interface);
// 0 unless the interface is a VLAN.
uint16_t vlan_of(const std::string& interface);

// The one that fits and has the default route, or else the first that fits. Throws Error if none does.
Interface choose_interface(std::span<const Interface> interfaces, const InterfaceSpec& wanted);

}  // namespace sluice
