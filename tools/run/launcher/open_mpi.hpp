#pragma once

// How variables reach the ranks under Open MPI. Its mpirun forwards only those that start with OMPI_, so ours
// travel as copies under that prefix, and `sluice rank`, run before each rank as the "fork agent" (in version
// 5, "exec agent"), restores them.

#include "tools/process.hpp"
#include "tools/run/launcher/options.hpp"

namespace sluice::tools {

// mpirun puts its parameters on the command line of the remote shell.
bool survives_remote_shell(std::string_view text);

// The ompi_info beside the launcher, or else the one on the PATH.
std::string ompi_info_for(const Words& command);

// What must be set beside `job` so that every rank gets it. `command` may be empty. Throws Error.
Variables forwarding_variables(const Variables& job, const Words& command);

// In a rank: the variables to restore.
Variables forwarded_variables();

// In a rank: the fork agent that the site had before ours, if any.
Words site_agent();

}  // namespace sluice::tools
