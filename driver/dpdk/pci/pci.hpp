#pragma once

#include <string>

namespace sluice::dpdk {

// Throws an Error with the cure if the host is not set up for DPDK to take the device.
void check_pci_device(const std::string& address);

}  // namespace sluice::dpdk
