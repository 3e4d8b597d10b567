#pragma once

#include <optional>
#include <vector>

#include "driver/dpdk/pci/bifurcation.hpp"

namespace sluice::dpdk {

// Such a virtual device taps a kernel interface.
bool is_kernel_backed(const DeviceSpec& device);
// The largest MTU that the device could have. Throws Error.
uint32_t mtu_limit(const DeviceSpec& device);

// A port of the dpdk: driver, from its start to its end, with a pool for each queue.
class RunningPort {
 public:
  // Throws Error.
  RunningPort(DeviceSpec device, const PortAddress& address, uint16_t queues);

  Port& port() { return *port_; }
  const Pool& pool(uint16_t queue) const { return *pools_[queue]; }
  uint32_t mtu() const { return mtu_; }
  bool taps_kernel() const { return is_kernel_backed(device_); }
  bool makes_udp_checksums() const { return settings_.udp_checksums; }
  // Null unless the kernel goes on using the port.
  Bifurcation* bifurcation() { return bifurcation_ ? &*bifurcation_ : nullptr; }

  // Resets the device, and starts it as it was. No queue may be in use meanwhile. Throws Error.
  void restart();

 private:
  uint32_t probe_af_packet(uint16_t queues);
  uint32_t probe(const PortAddress& address, uint16_t queues);
  void start();

  DeviceSpec device_;
  IpAddress ip_;
  std::vector<std::unique_ptr<Pool>> pools_;  // they outlive the port
  std::optional<Port> port_;
  std::optional<Bifurcation> bifurcation_;
  Port::Settings settings_;
  uint32_t mtu_;
  MacAddress mac_{};
};

}  // namespace sluice::dpdk
