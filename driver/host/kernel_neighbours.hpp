#pragma once

#include <optional>
#include <string>

#include "driver/device.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice {

// The kernel's routes and neighbours on one interface. Each call is a system call or two, and none waits.
class KernelNeighbours {
 public:
  // Throws Error.
  KernelNeighbours(std::string interface, uint32_t own_ip);

  // Nothing if there is no route.
  std::optional<uint32_t> next_hop(uint32_t destination) const;

  // Has the kernel find the neighbour, or check a stale one, as if it had a packet for it.
  void solicit(uint32_t neighbour) const;

  std::optional<MacAddress> find(uint32_t neighbour) const;

 private:
  std::string interface_;
  uint32_t index_;
  uint32_t own_ip_;
  Descriptor netlink_;
  Descriptor inet_;
};

}  // namespace sluice
