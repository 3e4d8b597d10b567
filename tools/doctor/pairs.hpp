#pragma once

#include <optional>

#include "stack/settings/settings.hpp"
#include "tools/doctor/finding.hpp"
#include "tools/doctor/launcher.hpp"

namespace sluice::tools {

// Tests every pair of the launch's hosts, with the job's driver. All ranks call it, and rank 0 gets the
// findings; none if there is only one host. Throws Error.
std::optional<Findings> examine_pairs(Launcher& launcher, const Settings& settings);

}  // namespace sluice::tools
