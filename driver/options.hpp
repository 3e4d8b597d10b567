#pragma once

#include <cstdint>
#include <optional>
#include <string>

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

struct DriverOptions {
  std::string spec = "auto";
  std::optional<PortRange> ports;  // any port if unset
};

}  // namespace sluice
