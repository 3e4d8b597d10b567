#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/counters.hpp"
#include "stack/core/peer_stats.hpp"

namespace sluice {

struct Stats {
  std::string driver;
  SocketAddress address;
  Counters counters;
  std::vector<core::PeerStats> peers;
};

// Replaces the file in one step, so that a reader never sees half of it. Throws Error.
void write_stats(const std::filesystem::path& file, const Stats& stats);

}  // namespace sluice
