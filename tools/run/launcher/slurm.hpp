#pragma once

// srun has no fork agent, but runs a "task prolog" before each task, which can change the task's variables.
// It passes on those that start with SLURM whatever --export says. So ours travel as copies under that
// prefix, and this program, as the prolog, restores them and checks the host.

#include "tools/process.hpp"

namespace sluice::tools {

// What must be set beside `job` so that every task gets it.
Variables slurm_variables(const Variables& job);

bool is_task_prolog();

// Ends by running the user's own prolog, if there is one. Gives the exit status.
int run_task_prolog();

}  // namespace sluice::tools
