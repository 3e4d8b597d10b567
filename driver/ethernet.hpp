#pragma once

#include <algorithm>

#include "driver/device.hpp"
#include "driver/options.hpp"

namespace sluice {

// The IPv6 group to which requests for that address go, and a group's MAC address (RFC 4291, RFC 2464).
inline IpAddress solicited_node_group(IpAddress ip) {
  auto bytes = std::bit_cast<std::array<uint8_t, 16>>(ip);
  std::ranges::copy(std::array<uint8_t, 13>{0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff}, bytes.begin());
  return std::bit_cast<IpAddress>(bytes);
}
inline MacAddress multicast_mac(IpAddress group) {
  const auto bytes = std::bit_cast<std::array<uint8_t, 16>>(group);
  return {0x33, 0x33, bytes[12], bytes[13], bytes[14], bytes[15]};
}

// What a device of Layer::kEthernet can also do. Its queue is an EthernetQueue.
class EthernetDevice : public Device {
 public:
  // Makes the datagrams for one more UDP port arrive, beside those for info().local. The caller holds that
  // port; see bypass/udp_ports.hpp. Throws Error.
  virtual void listen_on(uint16_t /*port*/) {}
  virtual void stop_listening_on(uint16_t /*port*/) {}
};

// Its user, stack/net, writes plain frames and finds neighbours by ARP or neighbour discovery, whatever the
// device. The queue adds the DSCP and the VLAN tag. Where the kernel keeps the interface, as with xdp, the
// device names no gateway, and the queue itself answers a request for any address, with the next hop from the
// kernel's routes and neighbours.
class EthernetQueue : public Queue {
 public:
  // Sends a copy of the frame and leaves the loan as it is: ARP and ping are answered during receive(), when
  // the stack may have half filled the buffers that it holds.
  virtual void send_copy(Bytes frame) = 0;

  // The frame that tells switches and neighbours where our address is. Unless the kernel does that, the
  // queue sends it at the start, and whenever its link is back.
  virtual void set_announcement(Bytes /*frame*/) {}
};

}  // namespace sluice
