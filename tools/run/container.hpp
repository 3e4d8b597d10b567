#pragma once

// `sluice rank` and the other checks of a host run outside the container that a rank enters. This one runs
// inside.

#include "tools/process.hpp"

namespace sluice::tools {

// `command` with a shell step before the program of each container. The step says if the container lacks
// Sluice or its variables, and then becomes the program, which may not use MPI at all. A command that cannot
// be read with certainty comes back as it is.
Words with_container_check(Words command);

}  // namespace sluice::tools
