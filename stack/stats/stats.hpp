#pragma once

#include "stack/core/core.hpp"
#include "stack/stats/launch.hpp"
#include "stack/stats/tags.hpp"

namespace sluice {

// A rank that has moved no message for so long, or a link that has owed an answer, stands still.
inline constexpr Duration kStandstill = 500ms;

struct LinkStats : core::PeerStats {
  std::optional<uint32_t> rank;
  std::string host;
  Duration waited{};
  double recent_waiting = 0;
};

struct OperationStats : message::Pending {
  std::optional<uint32_t> rank;
  SocketAddress address;
  std::optional<MpiTag> mpi;
  std::optional<Duration> age;
};

// All that an endpoint says of itself. It is a copy, so another thread can turn it into text.
struct Stats {
  enum class State : uint8_t { kComputing, kInMpi, kClosed };

  std::string driver;
  SocketAddress address;
  Counters counters;
  Launch launch;
  Duration age{};
  int64_t pid = 0;

  wire::EndpointId id = 0;
  wire::JobId world = 0;
  std::string host;
  std::vector<LinkStats> peers;
  State state = State::kComputing;
  TagReader::Sight sight = TagReader::Sight::kAll;
  uint64_t operations = 0;  // only its changes mean anything
  Duration quiet{};
  Duration waited{};
  double recent_waiting = 0;
  double recent_computing = 0;
  std::vector<OperationStats> waits;
  bool has_more_waits = false;
  std::vector<OperationStats> unreceived;

  // Fills the second group. `links` are those of all transports.
  void read(core::Core& core, std::vector<core::PeerStats> links, const TagReader& tags);
};

}  // namespace sluice
