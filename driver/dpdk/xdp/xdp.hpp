#pragma once

#include <memory>

#include "driver/device.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/options.hpp"

namespace sluice::dpdk {

// The xdp: driver, on every queue of an interface that the kernel goes on using. Throws Error.
std::unique_ptr<Device> open_xdp(const Interface& interface, const DriverOptions& options);

// Makes the checks of open_xdp() without touching the interface. Throws Error.
std::string check_xdp(const Interface& interface);

}  // namespace sluice::dpdk
