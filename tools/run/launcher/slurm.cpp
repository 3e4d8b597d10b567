#include "tools/run/launcher/slurm.hpp"

#include "base/error.hpp"
#include "base/launchers.hpp"
#include "base/text.hpp"
#include "driver/host/interfaces.hpp"
#include "stack/settings/settings.hpp"
#include "tools/output.hpp"
#include "tools/run/component.hpp"
#include "tools/run/fallback_guard.hpp"
#include "tools/run/provider.hpp"
#include "tools/run/transport_choice.hpp"

namespace sluice::tools {
namespace {

constexpr const char* kProlog = "SLURM_TASK_PROLOG";
constexpr const char* kUsersProlog = "SLURM_SLUICE_USERS_PROLOG";
constexpr std::string_view kCopyPrefix = "SLURM_SLUICE_COPY_";
// A task that has this got the whole environment, with whatever the user has changed in it since.
constexpr const char* kExported = "SLUICE_EXPORTED";

std::string users_prolog() {
  const std::filesystem::path prolog = environment_value(kProlog);
  const bool is_ours = prolog.filename() == own_program().filename();
  return is_ours ? environment_value(kUsersProlog) : prolog.native();
}

Variables variables_left_behind() {
  Variables variables;
  if (!environment_value(kExported).empty()) return variables;
  for (const auto& [copy, value] : own_variables()) {
    if (!copy.starts_with(kCopyPrefix)) continue;
    const std::string name = copy.substr(kCopyPrefix.size());
    if (environment_value(name.c_str()).empty()) variables[name] = value;
  }
  return variables;
}

void give_to_task(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    if (value.find('\n') != std::string::npos) {
      throw Error("{} holds a line break, which a task prolog cannot pass on; give srun --export=ALL", name);
    }
    if (!value.empty()) print(fmt::format("export {}={}\n", name, value), false);
  }
  set_variables(variables);
}

bool is_pmix_task() { return !environment_value("PMIX_RANK").empty(); }

void check_component_is_here() {
  if (environment_value("OMPI_MCA_pml") != "sluice") return;
  for (const std::filesystem::path folder : split(environment_value(kComponentPath), ':')) {
    if (folder.parent_path() == components_folder() && !std::filesystem::exists(folder / kComponentFile))
      throw Error("cannot find {}; install Sluice whole on every host",
                  in_quotes((folder / kComponentFile).native()));
  }
}

// In the background, once the task has printed our line and started its program.
void cancel_step() {
  const std::string script =
      fmt::format(R"sh(while grep -q slurmstepd "/proc/$SLURM_TASK_PID/comm"; do sleep 0.01; done; {})sh",
                  kCancelSlurmStep);
  output_of(fmt::format("setsid -f sh -c {} >/dev/null 2>&1", shell_word(script)));
}

}  // namespace

Variables slurm_variables(const Variables& job) {
  Variables variables{{kProlog, own_program()}, {kUsersProlog, users_prolog()}, {kExported, "1"}};
  for (const auto& [name, value] : own_variables()) {
    if (name.starts_with(kCopyPrefix)) variables[name] = "";
  }
  for (const auto& [name, value] : job) variables[std::string(kCopyPrefix) + name] = value;
  return variables;
}

bool is_task_prolog() { return environment_value("SLURM_SCRIPT_CONTEXT") == "prolog_task"; }

int run_task_prolog() {
  try {
    give_to_task(variables_left_behind());
    if (!is_guarded()) {
      check_choice_arrived();
      check_provider_loads();
      if (is_pmix_task()) check_component_is_here();
    }
  } catch (const Error& error) {
    // The prolog itself succeeds, so that a step without MPI runs. In one with MPI, the other tasks would
    // wait for this one for ever.
    print(fmt::format("print sluice: on {}: {}\n", host_name(), error.what()), false);
    give_to_task(guard_variables(GuardCause::kCannotStart));
    if (is_pmix_task() || !pmi_descriptor().empty()) cancel_step();
  }
  print("", true);
  const std::string next = environment_value(kUsersProlog);
  return next.empty() ? 0 : execute(next, {next});
}

}  // namespace sluice::tools
