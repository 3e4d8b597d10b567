#pragma once

#include "stack/settings/settings.hpp"
#include "tools/doctor/finding.hpp"

namespace sluice::tools {

// The drivers and shared memory. It sends nothing, and takes no device from a job.
Findings examine_host(const Settings& settings);

// The provider, and the MPI libraries on PATH.
Findings examine_mpi();

}  // namespace sluice::tools
