#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "stack/net/frames.hpp"

namespace sluice::net {

// Makes a driver of datagrams from a FrameDriver, without copying them. It answers ARP and ping.
std::unique_ptr<Driver> over_ethernet(std::unique_ptr<Driver> frames, Counters& counters);

// The same for all UDP ports of the address at once: each packet, in and out, names its local_port.
class SharedPort : public Driver {
 public:
  // False if sending there would take an ARP request.
  virtual bool knows_way_to(uint32_t ip) = 0;
  virtual uint32_t next_hop_to(uint32_t ip) const = 0;
  // Keeps a copy of the packet until a request that has been made already is answered.
  virtual void hold(const PacketBuffer& packet) = 0;
};
std::unique_ptr<SharedPort> share_ethernet(std::unique_ptr<Driver> frames, Counters& counters);

}  // namespace sluice::net
