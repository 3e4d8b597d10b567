
#include <random>

#include "base/format.hpp"
#include "tools/run/container.hpp"
#include "tools/run/job_environment.hpp"
#include "tools/run/launcher/hydra.hpp"

namespace sluice::tools {
namespace {

int run(const Arguments& arguments) {
  std::random_device random;
  set_variables(job_environment(arguments, fmt::format("{:08x}{:08x}", random(), random())));
  return execute(arguments.command.front(), with_host_check(with_container_check(arguments.command)));
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Run an MPI launcher so that its ranks talk through Sluice",
          .options = setting_options(),
          .takes_command = true,
          .main = run};
}

}  // namespace sluice::tools
