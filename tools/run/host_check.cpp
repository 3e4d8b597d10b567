#include "tools/run/host_check.hpp"

#include "stack/endpoint/settings.hpp"

namespace sluice::tools {
namespace {

constexpr const char* kProlog = "SLURM_TASK_PROLOG";

// Hydra waits for ever for a rank that exits before MPI starts, but ends the job if a signal killed it.
constexpr const char* kCheck =
    R"([ -x "$0" ] && exec "$@"; )"
    R"(echo "sluice: $(uname -n) lacks $0; install Sluice at the same path on every host" >&2; kill -KILL $$)";

bool is_hydra(const std::string& launcher) {
  std::error_code error;
  return std::filesystem::canonical(find_rank_program(launcher), error).filename() == "mpiexec.hydra";
}

}  // namespace

Words with_host_check(Words command) {
  if (!is_hydra(command.front())) return command;
  // The first program that is no option's value. Without Hydra's own parser, only a path can be told from a
  // host's name or a variable's value.
  for (auto word = command.begin() + 1; word != command.end(); ++word) {
    if (!is_program(find_rank_program(*word)) || word[-1].ends_with("-exec")) continue;
    const bool is_variable =
        word - command.begin() > 2 && word[-2].starts_with('-') && word[-2].ends_with("env");
    if (is_variable) continue;
    if (word->find('/') != std::string::npos) command.insert(word, {"/bin/sh", "-c", kCheck, own_program()});
    break;
  }
  return command;
}

Variables host_check_variables() {
  if (!environment_value(kProlog).empty()) return {};
  return {{kProlog, own_program()}};
}

bool is_task_prolog() { return environment_value("SLURM_SCRIPT_CONTEXT") == "prolog_task"; }

}  // namespace sluice::tools
