#pragma once

// Which MPI library a launcher's command will run on.

#include <optional>

#include "tools/process.hpp"

namespace sluice::tools {

// The file of its Open MPI 5, if that is what it runs on.
// Asks the first program in `command` that is linked with MPI. For a script, or with no command, it asks the
// ompi_info beside the launcher or on the PATH. Throws Error for a library that cannot use libfabric.
std::optional<std::string> open_mpi5_of(const Words& command);

}  // namespace sluice::tools
