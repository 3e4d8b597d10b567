#pragma once

// The variables that make MPI choose Sluice, and the checks that nothing lets it choose another transport.

#include "stack/settings/settings.hpp"
#include "tools/run/route.hpp"

namespace sluice::tools {

struct ChosenRoute {
  const Route& route;
  Variables variables;   // what its ranks need besides its choices
  std::string drawback;  // for the user, if it stands in for a better one
};

// The best route that the environment and the launcher's options allow. Throws Error if they allow none.
ChosenRoute choose_route(const MpiLibrary& library, const Words& command = {});

// For the MPI that `command` runs on. Throws Error if the environment or the launcher's own options ask for
// something else.
Variables transport_choice(const Words& command = {}, const Settings& settings = {});

// For a rank of Open MPI that is about to run `program`: sets what only its own host can know. Throws Error.
void settle_choice_in_rank(const Words& program, const Settings& settings);

// Throws Error unless the choice has reached this rank.
void check_choice_arrived();

}  // namespace sluice::tools
