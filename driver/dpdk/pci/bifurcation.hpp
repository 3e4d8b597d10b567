#pragma once

#include <map>

#include "driver/conf/ports_conf.hpp"
#include "driver/dpdk/port.hpp"
#include "driver/host/interfaces.hpp"

struct rte_flow;  // NOLINT(readability-identifier-naming): DPDK's name

namespace sluice::dpdk {

// The kernel's side of a port that it goes on using, as with mlx4 and mlx5. Such a port would take all the
// host's traffic when it starts, so it is isolated, and gets only the flows of Sluice's UDP ports. Address,
// MTU and neighbours stay the kernel's.
class Bifurcation {
 public:
  static bool is_needed(const Port& port);

  // For a port that is not yet configured. Throws Error unless the port can be shared without harm.
  Bifurcation(const std::string& device, const Port& port, const PortAddress& address, uint16_t queues);

  // The interface that has our address. It may be a bond or a VLAN on the port.
  const Interface& interface() const { return interface_; }
  // What the port must be configured with, as that sets the kernel's.
  uint32_t port_mtu() const { return port_mtu_; }

  // Throws Error. The flows go with the port.
  void listen_on(uint16_t udp_port);
  void stop_listening_on(uint16_t udp_port);

 private:
  std::string device_;
  uint16_t port_;
  uint16_t queues_;
  uint16_t vlan_;
  Interface interface_;
  uint32_t port_mtu_ = 0;
  std::map<uint16_t, rte_flow*> flows_;
};

}  // namespace sluice::dpdk
