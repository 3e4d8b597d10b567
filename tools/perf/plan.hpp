#pragma once

#include "base/ip/socket_address.hpp"
#include "stack/settings/settings.hpp"
#include "tools/command.hpp"

namespace sluice::tools::perf {

enum class Mode { kLatency, kRate, kStream, kTxOnly, kPing, kRxOnly, kEcho, kServe };

const char* name_of(Mode mode);

// What one end may take for a window of messages, each way.
inline constexpr uint64_t kMaxWindowBytes = 1 << 30;
inline constexpr uint32_t kMaxWindow = 1024;

// One row of the results.
struct Trial {
  Mode mode = Mode::kLatency;
  uint64_t size = 0;
  uint32_t window = 1;
};

// What the user has asked of this end.
struct Plan {
  Mode mode = Mode::kLatency;  // the first, if there are several
  std::vector<Trial> trials;   // none for an end that only answers
  Settings settings;
  bool check = false;
  std::optional<unsigned> core;

  // A trial ends at whichever comes first.
  uint64_t count = UINT64_MAX;
  Duration duration = Duration::max();

  // A sender has a destination, or else starts the other end: through `via`, or on this host.
  std::optional<SocketAddress> destination;
  std::string via;
  std::string peer_program;
  std::optional<Arguments> peer_arguments;

  std::string json_file;
  bool quiet = false;
};

std::vector<Option> plan_options();

// Throws Error for an option that would do nothing. Only for what the user has typed: variables may be set
// for all jobs, and the other end gets those as options.
void refuse_idle_options(const Arguments& arguments);

// Also reads the FI_SLUICE_ variables. Throws Error.
Plan plan_of(const Arguments& arguments);

}  // namespace sluice::tools::perf
