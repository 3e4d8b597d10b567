#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/device.hpp"
#include "stack/settings/settings.hpp"

namespace sluice {

// The chosen driver as an endpoint has it: a device, and a queue of datagrams with faults and capture.
struct DatagramPort {
  // The counters must outlive it. Throws Error.
  DatagramPort(const Settings& settings, Counters& counters);

  const std::unique_ptr<Device> device;
  const DeviceInfo info;  // of Layer::kDatagram, whatever the device's is
  const std::unique_ptr<Queue> queue;
};

}  // namespace sluice
