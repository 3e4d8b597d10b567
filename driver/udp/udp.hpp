#pragma once

#include <memory>

#include "driver/device.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/options.hpp"

namespace sluice {

// Kernel sockets with GSO and GRO. With one interface they are on its address. With several they are on all
// of the host's, offer those given, and leave the choice of an interface to the kernel's routes.
std::unique_ptr<Device> open_udp(std::span<const Interface> interfaces, const DriverOptions& options);

// Says how large a socket's buffers are for a user without privileges. Throws Error if they are capped.
std::string check_udp_buffers();

}  // namespace sluice
