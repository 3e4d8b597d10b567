#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "stack/endpoint/settings.hpp"

namespace sluice::tools {

// The driver that an endpoint would have under it, with faults and capture, for a tool that sends its own
// datagrams. Throws Error.
std::unique_ptr<Driver> open_datagram_driver(const Settings& settings, Counters& counters);

}  // namespace sluice::tools
