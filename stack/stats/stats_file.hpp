#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/counters.hpp"
#include "stack/core/peer/peer_stats.hpp"

namespace sluice {

// Keys may be added within a format. None is removed or changes its meaning.
inline constexpr int kStatsFormat = 1;

// What the launcher has said about this process, if anything.
struct Launch {
  std::string job;
  std::optional<uint32_t> rank;
};

// Reads the environment, so it is not for the progress thread.
Launch launch_of_process();

struct Stats {
  std::string driver;
  SocketAddress address;
  Counters counters;
  std::vector<core::PeerStats> peers;
  Launch launch;
  Duration age{};
};

// The JSON that docs/reference/counters.md describes. It also says which process this is.
std::string stats_text(const Stats& stats);

// Replaces the file in one step, so that a reader never sees half of it. Throws Error.
void write_stats(const std::filesystem::path& file, const Stats& stats);

}  // namespace sluice
