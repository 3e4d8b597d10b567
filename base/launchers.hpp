#pragma once

// What the command and the provider agree on, so that a rank which cannot start ends its whole job.

#include <string_view>

namespace sluice {

// If MPI_Init fails on one host, MPICH merely exits there, and Hydra lets the other hosts wait for ever. This
// makes it abort instead, until the provider turns that off again. MPICH reads the setting under three names.
// Ours is the weakest, and the spelling of its value tells it from a user's.
inline constexpr const char* kAbortVariable = "MPICH_COREDUMP_ON_ABORT";
inline constexpr std::string_view kAbortDuringStart = "ON";

// A shell command for a task of srun, whose other tasks would wait for ever for one that died.
inline constexpr const char* kCancelSlurmStep = R"(scancel --signal=KILL "$SLURM_JOB_ID.$SLURM_STEP_ID")";

}  // namespace sluice
