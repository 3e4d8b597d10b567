#pragma once

#include <functional>
#include <memory>

#include "base/counters.hpp"
#include "driver/device.hpp"
#include "stack/net/frames.hpp"

namespace sluice::net {

// An Ethernet device as the user of its datagrams sees it: the headers take part of each buffer.
DeviceInfo datagram_info(DeviceInfo ethernet);

// Makes a queue of datagrams from an EthernetQueue of that device, without copying them. It answers ARP or
// neighbour discovery, and ping.
std::unique_ptr<Queue> over_ethernet(std::unique_ptr<Queue> frames, const DeviceInfo& device,
                                     Counters& counters);

// The same for all UDP ports of the address at once: each packet, in and out, names its local_port.
class SharedPort : public Queue {
 public:
  // False if sending there would take a request for a neighbour.
  virtual bool is_resolved(IpAddress ip) = 0;
  virtual IpAddress next_hop_to(IpAddress ip) const = 0;
  // Keeps a copy of the packet until a request that has been made already is answered.
  virtual void hold(const PacketBuffer& packet) = 0;

  // A neighbour's answer comes to one queue of a device, and the others must hear of it.
  std::function<void(HostAddress)> on_neighbour;
  virtual void learn(HostAddress neighbour) = 0;
};
std::unique_ptr<SharedPort> share_ethernet(std::unique_ptr<Queue> frames, const DeviceInfo& device,
                                           Counters& counters);

}  // namespace sluice::net
