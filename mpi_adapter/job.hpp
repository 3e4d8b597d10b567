#pragma once

#include "stack/settings/settings.hpp"

namespace sluice {

// The user's settings, and the job to which the launcher says that this process belongs. `is_for_mpi` is
// false for another user of libfabric. Throws Error.
Settings settings_of_rank(bool is_for_mpi);

}  // namespace sluice
