#pragma once

#include <memory>

#include "driver/device.hpp"
#include "driver/options.hpp"
#include "driver/spec.hpp"

namespace sluice {

// Starts the driver that the options name, with a device for each rail. Throws Error.
std::vector<std::unique_ptr<Device>> open_rails(const DriverOptions& options);
// The same for a spec of one rail, and without the site's default.
std::unique_ptr<Device> open_device(const DriverOptions& options);

// Whether the build has that kind of driver.
bool is_built(DriverSpec::Kind kind);

// DPDK's pcap PMD on a pcap file or pipe. Each receive() of its queue reads one frame, and nothing is sent.
// Throws Error.
std::unique_ptr<Device> open_pcap_pmd(const std::string& path);

// Says what that driver would run on, or throws the Error that open_device() would, as far as that can be
// known without sending a packet or taking a device.
std::string check_driver(const DriverOptions& options);

}  // namespace sluice
