#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "stack/settings/settings.hpp"

namespace sluice {

// The chosen driver as an endpoint has it: with faults and capture, and giving datagrams. Throws Error.
std::unique_ptr<Driver> open_datagram_driver(const Settings& settings, Counters& counters);

}  // namespace sluice
