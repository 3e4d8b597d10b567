#pragma once

#include <string>

namespace sluice::dpdk {

// Throws an Error with the cure if the host is not set up for DPDK to take the device.
void check_pci_device(const std::string& address);

inline constexpr std::string_view kIcePackageCure =
    "the ice driver needs /lib/firmware/intel/ice/ddp/ice.pkg, so install linux-firmware, and unpack "
    "ice.pkg.xz if "
    "that is all it has";
// A cure, if the device is likely to lack its firmware. A DPDK that reads packed files may start all the
// same.
std::string_view missing_firmware(const std::string& address);

}  // namespace sluice::dpdk
