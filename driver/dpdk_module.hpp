#pragma once

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/options.hpp"

// The entries to libsluice-dpdk.so. The caller owns the driver. Both throw Error.
extern "C" [[gnu::visibility("default")]] sluice::Driver* sluice_open_dpdk(
    const sluice::DriverOptions& options, sluice::Counters& counters);
extern "C" [[gnu::visibility("default")]] sluice::Driver* sluice_open_pcap_pmd(const std::string& path);
