#pragma once

#include <optional>

#include "driver/device.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice {

// The kernel's routes and neighbours. Each call is a few system calls, and none waits. Interfaces go by their
// index.
class KernelRoutes {
 public:
  struct Route {
    uint32_t interface = 0;
    IpAddress next_hop;
    IpAddress source;  // if the kernel was left to choose it
  };

  // Throws Error.
  KernelRoutes();

  // Nothing if there is no route.
  std::optional<Route> route_to(IpAddress destination, IpAddress source = {}, uint32_t interface = 0) const;

  // Has the kernel find the neighbour, or check a stale one, as if it had a packet for it.
  void solicit(IpAddress neighbour, uint32_t interface) const;
  std::optional<MacAddress> find(IpAddress neighbour, uint32_t interface) const;

 private:
  Descriptor netlink_;
};

}  // namespace sluice
