#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/traffic_class.hpp"

namespace sluice {

// Each share is from 0 to 1.
struct Faults {
  double loss = 0;
  double corrupt = 0;
  double duplicate = 0;
  double reorder = 0;
  std::optional<uint64_t> seed;
};

// Both ends included.
struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;
};

// As Linux has them.
inline constexpr PortRange kDynamicPorts{32768, 60999};

inline bool is_within(uint16_t port, std::optional<PortRange> ports) {
  return !ports || (port >= ports->first && port <= ports->last);
}

struct DriverOptions {
  std::string spec = "auto";
  std::optional<PortRange> ports;  // any port if unset
  TrafficClass traffic_class;

  // For one of several rails. A peer's address has room for only one port, so they try for the same.
  bool is_rail = false;
  uint16_t preferred_port = 0;

  // For `sluice nic`. A shared device has no port of its own.
  bool is_shared = false;
  uint16_t queues = 1;
};

// How many ports an endpoint may send from. From a range it takes only so many that each CPU of the host
// still finds as many for a rank.
uint8_t source_ports_within(std::optional<PortRange> ports);

// "loss=1%,corrupt=0.1%,duplicate=1%,reorder=1%,seed=7", or any part of that. Throws Error.
Faults parse_faults(std::string_view text);

// A whole number from 0 to `most`. Throws Error.
uint8_t parse_class_number(std::string_view text, uint8_t most);

// "7000-7099" or "7000". Throws Error.
PortRange parse_port_range(std::string_view text);

}  // namespace sluice
