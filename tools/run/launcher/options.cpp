#include "tools/run/launcher/options.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::tools {
namespace {

// The launchers take an option with one dash or two.
std::string_view with_one_dash(std::string_view word) { return word.substr(word.starts_with("--") ? 1 : 0); }

// The list of variables that srun or sbatch passes on, if one is given. Their options end at the program.
std::optional<std::string> exported_by_slurm(const Words& command) {
  const std::string launcher = command.empty() ? "" : std::filesystem::path(command.front()).filename();
  if (launcher != "srun" && launcher != "sbatch") return std::nullopt;
  std::string list = environment_value(launcher == "srun" ? "SRUN_EXPORT_ENV" : "SBATCH_EXPORT");
  if (list.empty() && launcher == "srun") list = environment_value("SLURM_EXPORT_ENV");
  for (size_t i = 1; i < command.size() && !is_program(find_rank_program(command[i])); ++i) {
    if (command[i] == "--export" && i + 1 < command.size()) list = command[i + 1];
    if (command[i].starts_with("--export=")) list = command[i].substr(command[i].find('=') + 1);
  }
  return list.empty() ? std::nullopt : std::optional(list);
}

void add_assignment(const std::string& word, Variables& variables) {
  const size_t equals = word.find('=');
  if (equals != std::string::npos) variables[word.substr(0, equals)] = word.substr(equals + 1);
}

}  // namespace

bool is_srun(const Words& command) {
  return !command.empty() && std::filesystem::path(command.front()).filename() == "srun";
}

Variables launcher_variables(const Words& command) {
  Variables variables;
  for (size_t i = 1; i < command.size(); ++i) {
    const std::string_view word = with_one_dash(command[i]);
    const bool two_follow = i + 2 < command.size();
    if ((word == "-mca" || word == "-gmca") && two_follow) {
      variables[std::string(kParameterPrefix) + command[i + 1]] = command[i + 2];
    } else if ((word == "-genv" || word == "-env") && two_follow) {
      variables[command[i + 1]] = command[i + 2];
    } else if (word == "-tune" && i + 1 < command.size()) {
      variables["OMPI_MCA_mca_base_envar_file_prefix"] = command[i + 1];
    } else if (word == "-with-ft" || word.starts_with("-with-ft=")) {
      variables.emplace("OMPI_MCA_mpi_ft_enable", "1");
    } else {
      add_assignment(command[i], variables);
    }
  }
  for (const std::string& item : split(exported_by_slurm(command).value_or(""), ',')) {
    add_assignment(item, variables);
  }
  return variables;
}

void check_environment_is_passed_on(const Words& command) {
  for (const std::string& word : command) {
    const std::string_view option = with_one_dash(word);
    if (option == "-genvnone" || option == "-envnone" || option == "-genvlist" || option == "-envlist") {
      throw Error("{} keeps Sluice's variables from the ranks; take it off the command line", word);
    }
  }
  if (const std::string passed = environment_value("HYDRA_ENV"); !passed.empty() && passed != "all") {
    throw Error("HYDRA_ENV={} keeps Sluice's variables from the ranks; unset it", in_quotes(passed));
  }
  if (const auto list = exported_by_slurm(command)) {
    const Words items = split(lower_case(*list), ',');
    if (std::find(items.begin(), items.end(), "all") == items.end()) {
      throw Error(
          "{} would export only {}, which keeps Sluice's variables from the ranks; give it --export=ALL",
          std::filesystem::path(command.front()).filename().native(), in_quotes(*list));
    }
  }
}

}  // namespace sluice::tools
