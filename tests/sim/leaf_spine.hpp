#pragma once

#include <cstdint>
#include <vector>

#include "base/time.hpp"

namespace sluice::sim {

// A port of a switch, with the queue before it.
struct SwitchPort {
  double gigabits = 0;  // 0 for the wire's usual speed
  Time free_at{};
};

// Leaves with hosts, each joined to every spine. A leaf picks the spine by a hash of addresses and ports
// (ECMP).
struct LeafSpine {
  LeafSpine(size_t leaves, size_t hosts_on_each, size_t spine_count)
      : hosts_per_leaf(hosts_on_each),
        spines(spine_count),
        up(leaves, std::vector<SwitchPort>(spines)),
        down(up) {}

  size_t hosts_per_leaf;
  size_t spines;
  // By leaf, then spine.
  std::vector<std::vector<SwitchPort>> up;
  std::vector<std::vector<SwitchPort>> down;
};

}  // namespace sluice::sim
