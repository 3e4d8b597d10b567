#pragma once

// The variables that make MPI choose Sluice, and the checks that nothing lets it choose another transport.

#include "tools/process.hpp"

namespace sluice::tools {

// Throws Error if the environment already asks for something else.
Variables transport_choice();

// Throws Error if the launcher's own options would undo the choice.
void check_launcher_options(const Words& command);

// Throws Error unless the choice has reached this rank.
void check_choice_arrived();

}  // namespace sluice::tools
