#pragma once

#include "stack/stats/stats_socket.hpp"
#include "tools/top/snapshot.hpp"

// The client's side of stack/stats/stats_socket.hpp.
namespace sluice::tools {

// Asks the endpoints of this network namespace, all at once, and waits a second at most.
Snapshots query_endpoints(Request request = Request::kStats);

// Has that endpoint of this host ask the other ranks of its job.
Snapshots query_survey(const Snapshot& endpoint);

}  // namespace sluice::tools
