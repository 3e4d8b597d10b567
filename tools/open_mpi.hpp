#pragma once

// How variables reach the ranks under Open MPI 4. Its mpirun forwards only those that start with OMPI_, so
// ours travel as copies under that prefix, and `sluice rank`, run before each rank as the "fork agent",
// restores them.

#include "tools/process.hpp"

namespace sluice::tools {

inline constexpr std::string_view kParameterPrefix = "OMPI_MCA_";

// The variables that a launcher's command line sets, with --mca or as NAME=VALUE.
Variables launcher_variables(const Words& command);

// What must be set beside `job` so that every rank gets it. `command` may be empty. Throws Error.
Variables forwarding_variables(const Variables& job, const Words& command);

// In a rank: the variables to restore.
Variables forwarded_variables();

// In a rank: the fork agent that the site had before ours, if any.
Words site_agent();

// In a rank: the file that mpirun would have run for `name`.
std::string find_rank_program(const std::string& name);

}  // namespace sluice::tools
