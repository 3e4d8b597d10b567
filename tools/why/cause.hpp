#pragma once

#include "tools/why/ranks.hpp"

namespace sluice::tools {

struct Cause {
  std::string verdict;  // "stuck", "waiting", "slow", "failed", "healthy" or "unknown"
  std::string kind;     // for scripts
  std::string text;
  RankList ranks;  // at fault
};
using Causes = std::vector<Cause>;

// Ranks that are stopped, gone or out of reach, and links on which nothing passes. In faults.cpp.
// A rank's file is as it was when the rank last ran, so in files only a link that both ends miss is cut.
Causes find_outages(const Ranks& ranks, bool from_files);
// Peers that others have given up, or that stopped answering after their last save.
Causes find_lost_peers(const Ranks& ranks, bool from_files);
// Links that work, but badly. With `over_whole_job`, loss that has ceased counts too.
Causes find_bad_links(const Ranks& ranks, bool over_whole_job);

// Ranks that can never go on. In deadlocks.cpp.
Causes find_deadlocks(const Ranks& ranks);

// Ranks that others have long been waiting for, or wait for again and again. In stragglers.cpp.
Causes find_late_ranks(const Ranks& ranks);
Causes find_stragglers(const Ranks& ranks);

}  // namespace sluice::tools
