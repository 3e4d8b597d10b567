#pragma once

// The variables that make MPI choose Sluice, and the checks that nothing lets it choose another transport.

#include "stack/endpoint/settings.hpp"
#include "tools/process.hpp"

namespace sluice::tools {

// For the MPI that `command` runs on. Throws Error if the environment or the launcher's own options ask for
// something else.
Variables transport_choice(const Words& command = {}, const Settings& settings = {});

// Throws Error unless the choice has reached this rank of Open MPI.
void check_choice_arrived();

}  // namespace sluice::tools
