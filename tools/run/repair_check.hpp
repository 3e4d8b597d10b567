#pragma once

// Open MPI's routes through libfabric are right only with the provider's repairs, which rest on Open MPI's
// insides. So they are tried on the job's own library first.

#include <string>

#include "tools/run/route.hpp"

namespace sluice::tools {

struct RepairCheck {
  std::string failure;  // empty if the repairs hold
  Variables proof;      // what the ranks then need
};

// `given` is what the launcher's options set. The verdict is kept in the user's cache folder, if there is
// one.
RepairCheck check_repairs(const std::string& library, const Route& route, const Variables& given);

}  // namespace sluice::tools
