#pragma once

#include <cstdint>

#include "driver/options.hpp"

struct rte_mbuf;  // NOLINT(readability-identifier-naming): DPDK's name

namespace sluice::dpdk {

// What a port adds to the plain frames of its user, and takes off again.
struct Marking {
  TrafficClass traffic_class;
  uint16_t vlan = 0;           // 0 for none
  bool udp_checksums = false;  // the device makes them
  bool takes_any_tag = false;

  bool any() const { return traffic_class.any() || vlan != 0 || udp_checksums; }

  void apply(rte_mbuf* frame) const;

  // False if the frame belongs to another VLAN.
  bool untag(rte_mbuf* frame) const;
};

}  // namespace sluice::dpdk
