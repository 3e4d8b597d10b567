// `sluice rank -- PROGRAM...` is what mpirun starts in the place of each rank; see open_mpi.hpp.
// `sluice check-host` is what Hydra runs before one; see hydra.hpp.

#include "base/error.hpp"
#include "driver/host/interfaces.hpp"
#include "stack/settings/settings.hpp"
#include "tools/run/launcher/open_mpi.hpp"
#include "tools/run/provider.hpp"
#include "tools/run/transport_choice.hpp"

namespace sluice::tools {
namespace {

int start_rank(const Arguments& arguments) {
  try {
    set_variables(forwarded_variables());
    set_variables({{"FI_PROVIDER_PATH", provider_search_path()}});
    settle_choice_in_rank(arguments.command, settings_from_environment());
    check_choice_arrived();
    environment_value("OMPI_MCA_pml") == "sluice" ? check_engine_loads() : check_provider_loads();
  } catch (const Error& error) {
    throw Error("on {}: {}", host_name(), error.what());
  }
  Words command = site_agent();
  command.insert(command.end(), arguments.command.begin(), arguments.command.end());
  return execute(find_rank_program(command.front()), command);
}

int check_host(const Arguments& /*arguments*/) try {
  check_provider_loads();
  return 0;
} catch (const Error& error) {
  throw Error("on {}: {}", host_name(), error.what());
}

}  // namespace

Command rank_command() { return {.name = "rank", .takes_command = true, .main = start_rank}; }

Command check_host_command() { return {.name = "check-host", .main = check_host}; }

}  // namespace sluice::tools
