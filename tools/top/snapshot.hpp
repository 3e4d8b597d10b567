#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What endpoints say about themselves, live or in stats files. Every text here is safe in a terminal.
namespace sluice::tools {

// A peer takes about 250 bytes, and as much again for each of its paths.
inline constexpr size_t kMaxStatsSize = size_t{64} << 20;

struct PathSnapshot {
  std::string from;
  std::string to;
  std::string state;
  double rtt_us = 0;
  uint64_t frame_size = 0;
  uint64_t source_ports = 0;
  uint64_t tx_data_frames = 0;
};

struct PeerSnapshot {
  std::string address;
  std::string path;
  std::string state;
  double rtt_us = 0;
  uint64_t window = 0;
  uint64_t frame_size = 0;
  uint64_t tx_frames = 0;
  uint64_t rx_frames = 0;
  uint64_t retransmits = 0;
  std::vector<PathSnapshot> paths;

  // Unlike its address, this stays the same when a path fails.
  const std::string& name() const { return paths.empty() ? address : paths.front().to; }
};

struct Snapshot {
  std::string source;  // the socket or the file
  std::string driver;
  std::string address;
  std::string host;
  std::string job;
  std::optional<uint64_t> rank;
  std::optional<uint64_t> pid;
  double seconds = 0;
  std::map<std::string, uint64_t> counters;  // also those that this release does not know
  std::vector<PeerSnapshot> peers;

  uint64_t count(const std::string& counter) const;
};

struct Snapshots {
  std::vector<Snapshot> endpoints;
  std::vector<std::string> problems;  // a line for each source that gave nothing

  // Adds an endpoint, or a problem if the text is no stats file.
  void add(const std::string& source, std::string_view text);
  void sort();
};

// Throws Error if the folder cannot be read.
Snapshots read_stats_folder(const std::filesystem::path& folder);

// Asks the endpoints of this network namespace, all at once, and waits a second at most.
Snapshots query_endpoints();

}  // namespace sluice::tools
