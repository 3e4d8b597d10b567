#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/options.hpp"

namespace sluice {

// Loses, damages, doubles and reorders the packets that the driver receives.
std::unique_ptr<Driver> with_faults(std::unique_ptr<Driver> driver, const Faults& faults, Counters& counters);

}  // namespace sluice
