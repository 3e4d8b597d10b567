#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/interfaces.hpp"
#include "driver/options.hpp"

namespace sluice {

// A kernel socket on the interface's address, with GSO and GRO.
std::unique_ptr<Driver> open_udp(const Interface& interface, const DriverOptions& options,
                                 Counters& counters);

}  // namespace sluice
