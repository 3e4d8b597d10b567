#pragma once

// Where Sluice has failed and the user's next command runs all the same, these variables stop MPI from using
// another transport. They name one that does not exist, and most libraries print that name.

#include "tools/process.hpp"

namespace sluice::tools {

enum class Stop { kEnvFailed, kCannotStart };

// They also keep the values that they replace.
Variables stop_variables(Stop cause);

bool is_stopped();

// The changes that undo stop_variables().
Variables resume_variables();

}  // namespace sluice::tools
