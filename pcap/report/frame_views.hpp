#pragma once

#include "pcap/decode/fields.hpp"

namespace sluice::pcap {

// One line, with its end. `file` counts from 1; 0 leaves it out.
std::string json_line(const Frame& frame, const std::vector<PacketFields>& packets, size_t file);

// Each header and field beside its bytes, then all the bytes.
std::string frame_page(const Frame& frame, const std::vector<PacketFields>& packets);

}  // namespace sluice::pcap
