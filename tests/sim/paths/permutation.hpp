#pragma once

#include "tests/sim/network.hpp"

namespace sluice::sim {

// On a leaf-spine network of 128 hosts at 100 Gb/s that blocks nowhere, each host sends one message to
// another, and receives one.
struct Permutation {
  bool sprays = true;               // or else a connection has one path
  bool has_slow_link = false;       // between one leaf and one spine, at a tenth of its speed
  bool marks = false;               // switches use ECN
  bool has_short_nic_queue = true;  // or else a host hands its NIC all that the window allows
  size_t message = 16 << 20;
  uint64_t seed = 1;
};

struct PermutationScore {
  // Each is a time, over that of a message alone at the full speed of its host's port.
  double slowest = 0;
  double median = 0;
  uint64_t resent = 0;  // packets
  uint64_t dropped = 0;
};

PermutationScore play(const Permutation& permutation);

}  // namespace sluice::sim
