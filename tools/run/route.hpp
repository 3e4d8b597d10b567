#pragma once

// A route names the components by which Open MPI reaches Sluice; docs/reference/mpi.md compares them. MPICH
// needs the same variables on every route.

#include <string_view>
#include <vector>

#include "tools/run/mpi_library.hpp"

namespace sluice::tools {

// The value that one variable must have.
struct Choice {
  const char* variable;
  std::string_view value;  // the only names allowed, or "^" and one that must be left out

  // Whether `list` leaves no way round Sluice.
  bool is_kept_by(std::string_view list) const;
  // Whether we may put our value in the place of `list` without going against the user.
  bool may_replace(std::string_view list) const;
};

struct Route {
  std::string_view name;  // travels with the job, so that each rank can check it
  std::string_view pml;
  std::string_view btl;  // empty if Open MPI needs none between hosts
  std::vector<Choice> extra;

  std::vector<Choice> choices() const;
};

// Null for an unknown name.
const Route* route_named(std::string_view name);

// The routes that this library can take, the best first.
std::vector<const Route*> routes_for(const MpiLibrary& library, bool fault_tolerant);

}  // namespace sluice::tools
