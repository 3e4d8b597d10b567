#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/options.hpp"

namespace sluice::nic {

// A driver of datagrams whose port is lent by the `sluice nic` of this network namespace. Null if none runs.
// Throws Error if one runs and cannot be used.
std::unique_ptr<Driver> attach(const DriverOptions& options, Counters& counters);

}  // namespace sluice::nic
