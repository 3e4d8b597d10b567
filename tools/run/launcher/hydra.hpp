#pragma once

// Hydra, which is MPICH's mpiexec, has no fork agent. These take its place as far as they can.

#include "tools/process.hpp"

namespace sluice::tools {

// For Hydra, `command` with a check of the host before its program. Any other comes back as it is.
Words with_host_check(Words command);

// Make a job end if a rank cannot start, or if mpiexec keeps the environment from the ranks. `command` may be
// empty.
Variables hydra_variables(const Words& command);

}  // namespace sluice::tools
