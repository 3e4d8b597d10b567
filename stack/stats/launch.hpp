#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace sluice {

// What the launcher and the scheduler have said about this process, if anything.
struct Launch {
  std::string job;  // drawn by `sluice run`
  std::optional<uint32_t> rank;
  std::optional<uint32_t> ranks;
  std::string scheduler_job;
  std::string scheduler_step;
};

// Reads the environment, so it is not for the progress thread.
Launch launch_of_process();

// What users call a job: the scheduler's id, or else the start of Sluice's own. `world` is the digest of its
// MPI_COMM_WORLD.
std::string job_name(const std::string& scheduler_job, const std::string& job, const std::string& world);

}  // namespace sluice
