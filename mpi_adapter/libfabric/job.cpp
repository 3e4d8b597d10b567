#include "mpi_adapter/libfabric/job.hpp"

#include <fcntl.h>

#include <fstream>

#include "base/format.hpp"
#include "driver/host/unix_socket.hpp"
#include "driver/syntax.hpp"
#include "stack/host/random.hpp"
#include "stack/security/identity.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::ofi {
namespace {

// Hydra names a job only in the arguments of its proxies, one of which is at the other end of PMI_FD.
std::string hydra_job() {
  const auto fd = syntax::number<int>(environment_value("PMI_FD"));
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

}  // namespace

std::string describe_job(const LoadedMpi& mpi) {
  for (std::string job : {hydra_job(), environment_value("PMIX_NAMESPACE"), environment_value("PMI_JOBID")}) {
    if (!job.empty()) return job;
  }
  if (has_launcher() || mpi.family() == LoadedMpi::Family::kNone) return "";
  // A singleton is a job of its own.
  static const auto own_job = security::draw<uint64_t>(fill_random);
  return std::to_string(own_job);
}

}  // namespace sluice::ofi
