#pragma once

#include "tools/top/snapshot.hpp"

// The snapshots of one job. All of these throw Error.
namespace sluice::tools {

// From every host, through a rank on this one. `name` may be empty if only one job runs here.
Snapshots query_job(std::string_view name);

// All that a folder of --stats holds. What it leaves out goes to standard error.
Snapshots saved_snapshots(const std::string& folder);

// Keeps the job that saved last, and notes that there were others.
Snapshots newest_job(Snapshots snapshots);

}  // namespace sluice::tools
