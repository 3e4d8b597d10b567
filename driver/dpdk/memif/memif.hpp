#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/options.hpp"

namespace sluice::dpdk {

// One end of a cable between the two ranks of a job. It does not wait for the other end: the two connect
// while they poll. Throws Error.
std::unique_ptr<Driver> open_memif(const DriverOptions& options, Counters& counters);

}  // namespace sluice::dpdk
