#include "stack/stats/launch.hpp"

#include "driver/syntax.hpp"
#include "stack/settings/settings.hpp"

namespace sluice {
namespace {

std::string first_of(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (std::string value = environment_value(variable); !value.empty()) return value;
  }
  return "";
}

}  // namespace

// A launcher that srun has started passes srun's variables on, so a launcher's own come first.
Launch launch_of_process() {
  return {.job = environment_value(kJobVariable),
          .rank = syntax::number<uint32_t>(
              first_of({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"})),
          .ranks = syntax::number<uint32_t>(
              first_of({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"})),
          .scheduler_job = first_of({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"}),
          .scheduler_step = environment_value("SLURM_STEP_ID")};
}

std::string job_name(const std::string& scheduler_job, const std::string& job, const std::string& world) {
  return !scheduler_job.empty() ? scheduler_job : !job.empty() ? job.substr(0, 6) : world;
}

}  // namespace sluice
