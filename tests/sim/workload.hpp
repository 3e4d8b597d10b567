#pragma once

#include <string>

#include "tests/sim/network.hpp"

namespace sluice::sim {

// Hosts exchange rounds of messages of mixed sizes, which they receive in mixed order, by wildcard, by claim
// and into short buffers. Then they close. A model checks that each message arrives once, whole and in MPI's
// order.
struct Workload {
  uint64_t seed = 1;
  int hosts = 3;
  int hosts_per_machine = 1;  // those of one share memory
  bool single_copy = true;
  int rounds = 6;
  int messages_per_round = 40;  // from each host, at most
  double large_share = 0.1;     // the rest are up to 100 bytes
  Wire wire;
  core::Config config;
  bool slow_hosts = false;  // now and then a host is polled only by its progress thread
  // The share of routes that pass nothing. Each is a source port on a rail or a network, towards one host.
  double dead_routes = 0;
  Time routes_die_at{};
  // Each time that this has passed, other routes are dead, and at times a rail or network too, one way or
  // both.
  Duration between_failures = kNever;

  bool passes(const Departure& packet, Time now) const;

  // A mix of everything, chosen by the seed.
  static Workload from_seed(uint64_t seed);
};

struct Outcome {
  std::string failure;  // empty if all went right; else it names the seed
  uint64_t messages = 0;
  Counters counters;  // of the first host
};

Outcome run(const Workload& workload);

}  // namespace sluice::sim
