#pragma once

#include <memory>

#include "driver/device.hpp"

namespace sluice::dpdk {

// Throws Error. See open_pcap_pmd().
std::unique_ptr<Device> open_pcap_port(const std::string& path);

}  // namespace sluice::dpdk
