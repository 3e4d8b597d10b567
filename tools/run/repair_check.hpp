#pragma once

// Open MPI's pml/cm is right only with the provider's repairs, which rest on Open MPI's insides. So they are
// tried on the job's own library first, and the provider refuses any other.

#include <string>

#include "tools/process.hpp"

namespace sluice::tools {

struct RepairCheck {
  std::string failure;  // empty if the repairs hold
  Variables proof;      // what the ranks then need
};

// `given` is what the launcher's options set. The verdict is kept in the user's cache folder, if there is
// one.
RepairCheck check_repairs(const std::string& library, const Variables& given);

}  // namespace sluice::tools
