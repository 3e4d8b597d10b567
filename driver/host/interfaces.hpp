#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driver/spec.hpp"

namespace sluice {

inline constexpr uint32_t kMaxMtu = 9000;

// A kernel interface with one of its IPv4 addresses.
struct Interface {
  std::string name;
  uint32_t ip = 0;  // 0 if it has none
  uint32_t mtu = 0;
  bool up = false;
  bool carrier = false;
  bool loopback = false;
  std::optional<uint32_t> default_route_metric;  // set if a default route leaves by it
};

std::string host_name();

// An interface with several addresses is listed once for each, the primary one first.
std::vector<Interface> list_interfaces();

// Throws Error if none fits.
Interface choose_interface(std::span<const Interface> interfaces, const InterfaceSpec& wanted);

}  // namespace sluice
