#include <unistd.h>

#include <cstdio>

#include "tools/output.hpp"
#include "tools/run/fallback_guard.hpp"
#include "tools/run/job_environment.hpp"
#include "tools/run/launcher/hydra.hpp"
#include "tools/run/launcher/slurm.hpp"

namespace sluice::tools {
namespace {

// Ends a script. An interactive shell only gets the status, and not even that if `set -e` would close it.
constexpr const char* kFail = "case $- in *e*i*|*i*e*) ;; *i*) false ;; *) exit 1 ;; esac\n";

std::string shell_code(const Variables& changes, const Variables& inherited, std::string_view line_end) {
  std::string code;
  for (const auto& [name, value] : changes) {
    if (!value.empty()) {
      code += fmt::format("export {}={}{}", name, shell_word(value == kSetButEmpty ? "" : value), line_end);
    } else if (inherited.contains(name)) {
      code += fmt::format("unset {}{}", name, line_end);
    }
  }
  return code;
}

int print_environment(const Arguments& arguments) {
  const Variables inherited = own_variables();
  // No job id: what is printed may serve many jobs.
  print(shell_code(job_environment(arguments, ""), inherited, "\n"), true);
  return 0;
}

// `eval "$(sluice env)"` drops our exit status, so the code that we print must do the failing.
void print_failure() {
  if (isatty(STDOUT_FILENO) != 0) return;
  Variables guard = guard_variables(GuardCause::kEnvFailed);
  guard.merge(slurm_variables(guard));
  guard.merge(hydra_variables({}));
  // With semicolons, since an `eval` without quotes joins the lines.
  std::fputs((shell_code(guard, own_variables(), ";\n") + kFail).c_str(), stdout);
}

}  // namespace

Command env_command() {
  return {.name = "env",
          .summary = "Print the variables that `run` would set, for a shell or a module file",
          .options = setting_options(),
          .main = print_environment,
          .after_failure = print_failure};
}

}  // namespace sluice::tools
