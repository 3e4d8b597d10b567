#pragma once

#include "driver/device.hpp"
#include "driver/options.hpp"

// The entry to a module, lib/sluice/libsluice-NAME.so. The caller owns the device. Throws Error.
extern "C" [[gnu::visibility("default")]] sluice::Device* sluice_open_device(
    const sluice::DriverOptions& options);
// The same, in the DPDK module alone.
extern "C" [[gnu::visibility("default")]] sluice::Device* sluice_open_pcap_pmd(const std::string& path);

// What check_driver() needs of a module whose drivers take a device for themselves. Throws Error.
extern "C" [[gnu::visibility("default")]] void sluice_check_driver(const sluice::DriverOptions& options,
                                                                   std::string& found);
