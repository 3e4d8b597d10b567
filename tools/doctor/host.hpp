#pragma once

#include "driver/host/interfaces.hpp"
#include "stack/settings/settings.hpp"
#include "tools/doctor/finding.hpp"

namespace sluice::tools {

// The drivers and shared memory. It sends nothing, and takes no device from a job.
Findings examine_host(const Settings& settings);

// The kernel's limits that only a job of many hosts meets. `link` is the one that it would use.
void examine_large_jobs(const std::optional<Interface>& link, Findings& findings);

// The provider, and the MPI libraries on PATH.
Findings examine_mpi();

}  // namespace sluice::tools
