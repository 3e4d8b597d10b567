#pragma once

#include <memory>

#include "driver/device.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/options.hpp"

namespace sluice {

// A kernel socket on the interface's address, with GSO and GRO.
std::unique_ptr<Device> open_udp(const Interface& interface, const DriverOptions& options);

// Says how large a socket's buffers are for a user without privileges. Throws Error if they are capped.
std::string check_udp_buffers();

}  // namespace sluice
