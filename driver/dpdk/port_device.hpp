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
  uint16_t reserve_udp_port(std::optional<PortRange> ports, uint16_t preferred) override {
    return udp_ports_.reserve(ports, preferred);
  }
  void release_udp_port(uint16_t port) override { udp_ports_.release(port); }

  // The buffers for sending come from this pool.
  const Pool& pool() const { return *pool_; }
  Marking marking() const { return marking_; }

 protected:
  // Takes a first UDP port, and puts it in the info. Unless the device is a bare cable, it takes some to send
  // from too.
  PortDevice(DeviceInfo info, const DriverOptions& options, Marking marking, std::shared_ptr<Pool> pool,
             bool is_cable = false)
      : info_(std::move(info)), pool_(std::move(pool)), marking_(marking), udp_ports_(info_.local.ip) {
    info_.local.port = udp_ports_.reserve(options.ports, options.preferred_port);
    if (!is_cable)
      info_.more_ports = udp_ports_.reserve_up_to(source_ports_within(options.ports) - 1, options.ports);
    info_.attachment.source_ports = static_cast<uint8_t>(1 + info_.more_ports.size());
  }

 private:
  DeviceInfo info_;
  std::shared_ptr<Pool> pool_;
  Marking marking_;
  UdpPorts udp_ports_;
};

}  // namespace sluice::dpdk
