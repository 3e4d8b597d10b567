#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What endpoints say about themselves, live or in stats files. Every text here is safe in a terminal.
namespace sluice::tools {

// A peer takes about 500 bytes, and half as much again for each of its paths.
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
  std::optional<uint64_t> rank;
  std::string host;
  std::string path;
  std::string state;
  double rtt_us = 0;
  uint64_t window = 0;
  uint64_t frame_size = 0;
  uint64_t tx_frames = 0;
  uint64_t rx_frames = 0;
  uint64_t retransmits = 0;
  uint64_t tx_bytes = 0;
  uint64_t recent_tx_frames = 0;
  uint64_t recent_retransmits = 0;
  double stalled_seconds = 0;
  double waited_seconds = 0;
  double recent_waiting = 0;
  std::vector<PathSnapshot> paths;

  bool is_stalled() const;
  bool has_silent_path() const;

  // Unlike its address, this stays the same when a path fails.
  const std::string& name() const { return paths.empty() ? address : paths.front().to; }
};

// Something that a rank waits for, or a message that it has not received.
struct OperationSnapshot {
  std::string kind;
  std::string peer;  // an address, or "any"
  std::optional<uint64_t> rank;
  std::optional<uint64_t> communicator;
  std::optional<int64_t> tag;
  std::string raw_tag;  // in place of those two
  bool is_collective = false;
  std::optional<uint64_t> bytes;
  double seconds = 0;
  uint64_t count = 1;

  bool is_for_any_peer() const { return peer == "any"; }
  bool is_crossing() const { return kind == "transfer" || kind == "one_sided"; }
};

struct Snapshot {
  std::string source;  // the socket or the file
  std::filesystem::file_time_type saved;
  std::string id;
  std::string driver;
  std::string address;
  std::string host;
  std::string job;
  std::string world;
  std::string scheduler_job;
  std::string scheduler_step;
  std::optional<uint64_t> rank;
  std::optional<uint64_t> ranks;
  std::optional<uint64_t> pid;
  double seconds = 0;
  std::string state;  // empty in a file of 0.1.1
  std::string sight;
  double quiet_seconds = 0;
  double waited_seconds = 0;
  double recent_waiting = 0;
  double recent_computing = 0;
  std::vector<OperationSnapshot> waits;
  bool has_more_waits = false;
  std::vector<OperationSnapshot> unreceived;
  uint64_t peers_left_out = 0;
  std::map<std::string, uint64_t> counters;  // also those that this release does not know
  std::vector<PeerSnapshot> peers;

  uint64_t count(const std::string& counter) const;
  std::string job_name() const;
  // The same for the ranks of one MPI_COMM_WORLD, and for no others.
  auto job_key() const { return std::tie(job, world); }
  bool is_quiet() const;
  // It is quiet, and no bytes of a transfer cross.
  bool stands_still() const;
};

// An endpoint that gave no answer.
struct Absentee {
  std::string absence;  // as survey_text() names it
  std::string id;
  std::optional<uint64_t> rank;
  std::string host;
  std::string address;
  std::optional<uint64_t> pid;
};

struct Snapshots {
  std::vector<Snapshot> endpoints;
  std::vector<Absentee> absentees;
  std::vector<std::string> problems;  // a line for each source that gave nothing

  // Adds an endpoint or an absentee, or a problem if the text is neither.
  void add(const std::string& source, std::string_view text, std::filesystem::file_time_type saved = {});
  // Adds each line of a survey_text().
  void add_survey(std::string_view text);
  // Sorts the endpoints, and gives peers the ranks and hosts that only others have told.
  void complete();
};

// Throws Error if the folder cannot be read.
Snapshots read_stats_folder(const std::filesystem::path& folder);

}  // namespace sluice::tools
