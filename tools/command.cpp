#include "tools/command.hpp"

namespace sluice::tools {

std::vector<Command> all_commands() {
  return {run_command(),     env_command(),    rank_command(),      inspect_command(), replay_command(),
          why_command(),     top_command(),    doctor_command(),    perf_command(),    nic_command(),
          add_mpi_command(), manual_command(), check_host_command()};
}

}  // namespace sluice::tools
