#pragma once

#include <memory>
#include <optional>

#include "driver/dpdk/marking.hpp"
#include "driver/dpdk/port.hpp"
#include "driver/dpdk/udp_ports.hpp"
#include "driver/ethernet.hpp"

namespace sluice::dpdk {

// What the device of every DPDK driver has. A subclass owns the port, which so closes before the pool goes.
class PortDevice : public EthernetDevice {
 public:
  const DeviceInfo& info() const final { return info_; }
  uint16_t reserve_udp_port(std::optional<PortRange> ports) override { return udp_ports_.reserve(ports); }
  void release_udp_port(uint16_t port) override { udp_ports_.release(port); }

  // The buffers for sending come from this pool.
  const Pool& pool() const { return *pool_; }
  Marking marking() const { return marking_; }

 protected:
  // Takes a first UDP port from `ports`, and puts it in the info.
  PortDevice(DeviceInfo info, std::optional<PortRange> ports, Marking marking, std::shared_ptr<Pool> pool)
      : info_(std::move(info)), pool_(std::move(pool)), marking_(marking), udp_ports_(info_.local.ip) {
    info_.local.port = udp_ports_.reserve(ports);
  }

 private:
  DeviceInfo info_;
  std::shared_ptr<Pool> pool_;
  Marking marking_;
  UdpPorts udp_ports_;
};

}  // namespace sluice::dpdk
