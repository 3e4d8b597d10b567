#pragma once

#include <memory>
#include <span>

#include "driver/device.hpp"
#include "driver/options.hpp"
#include "driver/spec.hpp"

namespace sluice::dpdk {

// The dpdk: driver, on the first of the devices that no other endpoint of this host has taken. Throws Error.
std::unique_ptr<Device> open_free_device(std::span<const DeviceSpec> devices, const DriverOptions& options);

// Makes the checks that come before a device is started, and leaves it alone. Throws Error.
std::string check_device(const DeviceSpec& device);

}  // namespace sluice::dpdk
