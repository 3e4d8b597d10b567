#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/options.hpp"

namespace sluice {

// Starts the driver that the options name, or throws Error. The counters must outlive it.
std::unique_ptr<Driver> open_driver(const DriverOptions& options, Counters& counters);

}  // namespace sluice
