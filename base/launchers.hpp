#pragma once

// What launchers need from a rank that fails, so that its whole job ends and the user sees why.

#include <string_view>

namespace sluice {

// If MPI_Init fails on one host, MPICH merely exits there, and Hydra lets the other hosts wait for ever. This
// makes it abort instead, until the provider turns that off again. MPICH reads the setting under three names.
// Ours is the weakest, and the spelling of its value tells it from a user's.
inline constexpr const char* kAbortVariable = "MPICH_COREDUMP_ON_ABORT";
inline constexpr std::string_view kAbortDuringStart = "ON";

// A shell command for a task of srun, whose other tasks would wait for ever for one that died.
inline constexpr const char* kCancelSlurmStep = R"(scancel --signal=KILL "$SLURM_JOB_ID.$SLURM_STEP_ID")";

// The number of this task's socket to Hydra or to Slurm's PMI-2, as text. Empty under other launchers.
std::string_view pmi_descriptor();

// Under Hydra, waits a moment for it to read what was reported: at an abort it drops what it has not read.
void await_reader_of_reports();
// Reports the cause of an error that an MPI library is about to get, and calls await_reader_of_reports().
void report_failure(std::string_view line);

}  // namespace sluice
