#pragma once

// Which MPI library a launcher's command will run on.

#include "tools/process.hpp"

namespace sluice::tools {

// Asks the first program in `command` that is linked with MPI. For a script, or with no command, it asks the
// ompi_info beside the launcher or on the PATH. Throws Error for a library that cannot use libfabric.
bool runs_on_open_mpi5(const Words& command);

}  // namespace sluice::tools
