#pragma once

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/options.hpp"

// The entry to a module, lib/sluice/libsluice-NAME.so. The caller owns the driver. Throws Error.
extern "C" [[gnu::visibility("default")]] sluice::Driver* sluice_open_driver(
    const sluice::DriverOptions& options, sluice::Counters& counters);
// The same, in the DPDK module alone.
extern "C" [[gnu::visibility("default")]] sluice::Driver* sluice_open_pcap_pmd(const std::string& path);

// What check_driver() needs of a module whose drivers take a device for themselves. Throws Error.
extern "C" [[gnu::visibility("default")]] void sluice_check_driver(const sluice::DriverOptions& options,
                                                                   std::string& found);
