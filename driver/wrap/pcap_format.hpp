#pragma once

#include <array>
#include <chrono>
#include <cstdint>

// The two headers of a classic pcap file.
namespace sluice {

struct PcapHeader {
  uint32_t magic = 0xa1b2c3d4;  // times are in microseconds
  uint16_t major_version = 2;
  uint16_t minor_version = 4;
  std::array<uint32_t, 2> reserved{};
  uint32_t snap_length = 1 << 18;
  uint32_t link_type = 1;  // Ethernet
};

struct PcapRecordHeader {
  PcapRecordHeader(std::chrono::microseconds time, size_t size)
      : seconds(static_cast<uint32_t>(time.count() / 1'000'000)),
        microseconds(static_cast<uint32_t>(time.count() % 1'000'000)),
        captured_length(static_cast<uint32_t>(size)),
        length(captured_length) {}

  uint32_t seconds;
  uint32_t microseconds;
  uint32_t captured_length;
  uint32_t length;
};

}  // namespace sluice
