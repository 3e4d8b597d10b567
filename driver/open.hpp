#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "driver/options.hpp"

namespace sluice {

// Starts the driver that the options name, or throws Error. The counters must outlive it.
std::unique_ptr<Driver> open_driver(const DriverOptions& options, Counters& counters);

// DPDK's pcap PMD on a pcap file or pipe. Each receive() reads one frame, and nothing is sent. Throws Error.
std::unique_ptr<Driver> open_pcap_pmd(const std::string& path);

// Says what that driver would run on, or throws the Error that open_driver() would, as far as that can be
// known without sending a frame or taking a device.
std::string check_driver(const DriverOptions& options);

}  // namespace sluice
