#pragma once

#include <span>
#include <vector>

#include "stack/core/peer/peer_stats.hpp"
#include "stack/transport/path/path_set.hpp"

namespace sluice::core {

// The paths worth trying to a peer with these locators, with the best first. With rails there is at most one
// for each rail. Empty if the two have no IP version in common.
std::vector<transport::Candidate> candidates_for(const Attachment& own, std::span<const Locator> offered);
// The same, before anything is known of the peer's links.
std::vector<transport::Candidate> candidates_for(const Attachment& own,
                                                 std::span<const SocketAddress> sockets);

// The address of ours from which that path leaves.
SocketAddress local_end(const Attachment& own, const transport::Candidate& candidate);

// "10.1.0.7 to 10.1.0.8, 10.2.0.7 to 10.2.0.8 (refused)"
std::string describe(const Attachment& own, std::span<const transport::Candidate> candidates);
std::vector<PathStats> stats_of(const Attachment& own, const transport::PathSet& paths);

}  // namespace sluice::core
