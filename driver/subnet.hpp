#pragma once

#include <cstdint>

namespace sluice {

// An IPv4 address, in host byte order, and the length of its network's prefix.
struct Subnet {
  uint32_t ip = 0;
  uint8_t prefix_length = 0;

  bool contains(uint32_t other) const { return uint64_t{ip ^ other} >> (32 - prefix_length) == 0; }

  friend bool operator==(const Subnet&, const Subnet&) = default;
};

inline bool is_loopback(uint32_t ip) { return ip >> 24 == 127; }

}  // namespace sluice
