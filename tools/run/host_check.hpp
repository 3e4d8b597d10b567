#pragma once

// Hydra and srun have no fork agent, and on a host without Sluice MPI says only that it found no transport.
// These make the job fail there with a line that names the missing program.

#include "tools/process.hpp"

namespace sluice::tools {

// For Hydra's mpiexec, `command` with a check before its program. Any other comes back as it is.
Words with_host_check(Words command);

// Makes srun run this program before each task, unless the user has a task prolog.
Variables host_check_variables();

// Whether this process is that prolog.
bool is_task_prolog();

}  // namespace sluice::tools
