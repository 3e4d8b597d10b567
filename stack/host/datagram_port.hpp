#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/device.hpp"
#include "stack/settings/settings.hpp"

namespace sluice {

// The chosen driver as an endpoint has it: one device for all its rails, and a queue of datagrams with faults
// and capture.
struct DatagramPort {
  // The counters must outlive it. Throws Error.
  DatagramPort(const Settings& settings, Counters& counters);

  std::unique_ptr<Device> device;
  DeviceInfo info;  // of Layer::kDatagram, whatever the device's is
  std::unique_ptr<Queue> queue;
};

}  // namespace sluice
