#include "tools/run/launcher/hydra.hpp"

#include <algorithm>
#include <array>

#include "base/launchers.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::tools {
namespace {

constexpr const char* kConfigVariable = "HYDRA_CONFIG_FILE";
// As MPICH names it, and as MVAPICH does.
constexpr std::array kTuningVariables{"MPIR_PARAM_COLL_SELECTION_TUNING_JSON_FILE",
                                      "MVP_COLL_SELECTION_TUNING_JSON_FILE"};

// Hydra waits for ever for a rank that exits before MPI starts, but ends the job if a signal killed it.
constexpr const char* kCheck =
    R"([ -x "$0" ] || { echo "sluice: $(uname -n) lacks $0; install Sluice at the same path on every host" >&2; )"
    R"(kill -KILL $$; }; "$0" check-host && exec "$@"; kill -KILL $$)";

bool is_hydra(const std::string& launcher) {
  std::error_code error;
  return std::filesystem::canonical(find_rank_program(launcher), error).filename() == "mpiexec.hydra";
}

// Hydra reads only the first file of default options that it finds, so ours must not hide another.
bool has_other_defaults(const Words& command, const std::filesystem::path& ours) {
  namespace fs = std::filesystem;
  const fs::path named = environment_value(kConfigVariable);
  if (!named.empty() && named.filename() != ours.filename()) return true;
  const bool launches = !command.empty() && is_hydra(command.front());
  std::error_code error;
  const fs::path hydra =
      fs::canonical(find_rank_program(launches ? command.front() : "mpiexec.hydra"), error);
  return std::ranges::any_of(
      std::initializer_list<fs::path>{environment_value("HOME") + "/.mpiexec.hydra.conf",
                                      hydra.parent_path().parent_path() / "etc/mpiexec.hydra.conf",
                                      "/etc/mpich/mpiexec.hydra.conf", "/etc/mpiexec.hydra.conf"},
      [&](const fs::path& file) { return fs::exists(file, error); });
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

Variables hydra_variables(const Words& command) {
  Variables variables;
  const std::string aborts = environment_value(kAbortVariable);
  variables[kAbortVariable] = aborts.empty() ? kAbortDuringStart : aborts;
  const auto defaults = install_prefix() / "lib/sluice/sluice-hydra.conf";
  if (has_other_defaults(command, defaults)) return variables;
  variables[kConfigVariable] = defaults;
  // That file says why.
  for (const char* name : kTuningVariables) {
    std::string tuning = environment_value(name);
    if (tuning.empty()) tuning = environment_value("MPICH_COLL_SELECTION_TUNING_JSON_FILE");
    variables[name] = tuning.empty() ? kSetButEmpty : tuning;
  }
  return variables;
}

}  // namespace sluice::tools
