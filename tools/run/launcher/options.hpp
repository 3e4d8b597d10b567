#pragma once

// What the command lines of mpirun, Hydra's mpiexec and srun say about the ranks' variables.

#include "tools/process.hpp"

namespace sluice::tools {

inline constexpr std::string_view kParameterPrefix = "OMPI_MCA_";

bool is_srun(const Words& command);

// The variables that a launcher's command line sets, with --mca, -genv, --export or as NAME=VALUE.
Variables launcher_variables(const Words& command);

// Throws Error if the launcher is told to keep its own environment from the ranks.
void check_environment_is_passed_on(const Words& command);

}  // namespace sluice::tools
