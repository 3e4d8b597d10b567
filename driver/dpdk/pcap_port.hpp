#pragma once

#include <memory>

#include "driver/driver.hpp"

namespace sluice::dpdk {

// Throws Error. See open_pcap_pmd().
std::unique_ptr<Driver> open_pcap_port(const std::string& path);

}  // namespace sluice::dpdk
