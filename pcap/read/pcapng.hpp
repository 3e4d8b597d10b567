#pragma once

#include "pcap/read/capture.hpp"

namespace sluice::pcap {

inline constexpr uint32_t kPcapngMagic = 0x0a0d0d0a;

// libpcap refuses a file whose interfaces differ in link type or snap length, as merged captures do.
std::unique_ptr<Capture> read_pcapng(File file, const std::string& name);

}  // namespace sluice::pcap
