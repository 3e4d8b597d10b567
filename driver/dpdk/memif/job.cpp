#include "driver/dpdk/memif/job.hpp"

#include <unistd.h>

#include <cstdlib>
#include <functional>

#include "base/error.hpp"
#include "driver/syntax.hpp"

namespace sluice::dpdk {
namespace {

std::string_view variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

int count_in(const char* name) { return syntax::number<int>(variable(name)).value_or(0); }

struct Shape {
  int ranks = 0;  // 0 if unknown
  bool spread = false;
};

// The innermost launcher counts: mpirun may itself run in a Slurm step of another size.
Shape job_shape() {
  for (const auto& [all, here] :
       {std::pair("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"), {"PMI_SIZE", "MPI_LOCALNRANKS"}}) {
    if (count_in(here) > 0) return {count_in(all), count_in(here) < count_in(all)};
  }
  return {count_in("SLURM_STEP_NUM_TASKS"), count_in("SLURM_STEP_NUM_NODES") > 1};
}

}  // namespace

std::string job_name() {
  std::string identity;
  for (const char* name : {"FI_SLUICE_JOB", "PMIX_NAMESPACE", "PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"}) {
    identity += fmt::format("{}\n", variable(name));
  }
  return fmt::format("{}-{:016x}", geteuid(), std::hash<std::string>{}(identity));
}

void check_job_fits_memif() {
  const Shape shape = job_shape();
  if (shape.spread) {
    throw Error(
        "memif joins two ranks on one host, but this job is on several; use --driver udp or dpdk:DEVICE");
  }
  if (shape.ranks > 2) {
    throw Error("memif joins two ranks, but this job has {}; run two, or use --driver udp", shape.ranks);
  }
}

}  // namespace sluice::dpdk
