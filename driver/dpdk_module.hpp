#pragma once

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/options.hpp"

// The one entry to libsluice-dpdk.so. The caller owns the driver. Throws Error.
extern "C" [[gnu::visibility("default")]] sluice::Driver* sluice_open_dpdk(
    const sluice::DriverOptions& options, sluice::Counters& counters);
