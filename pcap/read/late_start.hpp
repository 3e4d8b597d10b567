#pragma once

#include "base/format.hpp"
#include "driver/wrap/capture_file.hpp"
#include "pcap/read/capture.hpp"

namespace sluice::pcap {

// If a capture's first record shows that its size cap has cut it: words that follow the capture's name.
inline std::optional<std::string> late_start(const Record& first) {
  const std::optional<uint64_t> count = frames_left_out(first.bytes);
  if (!count) return std::nullopt;
  return fmt::format("starts mid-job, after {} frames that --capture-size left out of it", *count);
}

}  // namespace sluice::pcap
