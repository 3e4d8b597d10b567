#include "mpi_adapter/job.hpp"

#include <fcntl.h>

#include <atomic>
#include <fstream>

#include "base/format.hpp"
#include "base/launchers.hpp"
#include "driver/host/unix_socket.hpp"
#include "driver/syntax.hpp"
#include "stack/host/random.hpp"
#include "stack/security/identity.hpp"

namespace sluice {
namespace {

// Hydra names a job only in the arguments of its proxies, one of which is at the other end of PMI_FD.
std::string hydra_job() {
  const auto fd = syntax::number<int>(pmi_descriptor());
  if (!fd) return "";
  const pid_t proxy = peer_credentials(Descriptor(fcntl(*fd, F_DUPFD_CLOEXEC, 0))).pid;
  std::ifstream arguments(fmt::format("/proc/{}/cmdline", proxy));
  std::string job;
  for (std::string option, value; std::getline(arguments, option, '\0');) {
    if ((option == "--control-port" || option == "--pgid") && std::getline(arguments, value, '\0'))
      job += value + ' ';
  }
  return job;
}

bool has_launcher() {
  for (const char* variable : {"PMI_RANK", "PMI_ID", "PMIX_RANK", "SLURM_PROCID"}) {
    if (!environment_value(variable).empty()) return true;
  }
  return false;
}

// A text that the ranks of this process's MPI_COMM_WORLD share with nobody else. Empty if the launcher does
// not tell.
std::string describe_job(bool is_for_mpi) {
  for (std::string job : {hydra_job(), environment_value("PMIX_NAMESPACE"), environment_value("PMI_JOBID")}) {
    if (!job.empty()) return job;
  }
  if (has_launcher() || !is_for_mpi) return "";
  // A singleton is a job of its own.
  static const auto own_job = security::draw<uint64_t>(fill_random);
  return std::to_string(own_job);
}

}  // namespace

Settings settings_of_rank(bool is_for_mpi) {
  static std::atomic<bool> has_opened_one;
  Settings settings = settings_from_environment();
  settings.mpi_job = describe_job(is_for_mpi);
  settings.greets = is_for_mpi && !has_opened_one.exchange(true);
  return settings;
}

}  // namespace sluice
