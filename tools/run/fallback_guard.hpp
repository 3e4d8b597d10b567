#pragma once

// Where Sluice has failed and the user's next command runs all the same, these variables keep MPI from
// falling back to another transport. They name one that does not exist, and most libraries print that name.

#include "tools/process.hpp"

namespace sluice::tools {

enum class GuardCause { kEnvFailed, kCannotStart };

Variables guard_choices(GuardCause cause);

// Those, and variables that keep the values which they replace.
Variables guard_variables(GuardCause cause);

bool is_guarded();

// The changes that undo guard_variables().
Variables unguard_variables();

}  // namespace sluice::tools
