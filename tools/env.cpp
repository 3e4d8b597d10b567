#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "driver/descriptor.hpp"
#include "tools/run/job_environment.hpp"

namespace sluice::tools {
namespace {

int print_environment(const Arguments& arguments) {
  // No job id: what is printed may serve many jobs.
  for (const auto& [name, value] : job_environment(arguments, "")) {
    if (!value.empty()) {
      fmt::print("export {}={}\n", name, shell_word(value));
    } else if (std::getenv(name.c_str()) != nullptr) {
      fmt::print("unset {}\n", name);
    }
  }
  if (std::fflush(stdout) != 0) throw Error("cannot print the variables: {}", error_text());
  return 0;
}

}  // namespace

Command env_command() {
  return {.name = "env",
          .summary = "Print the variables that `run` would set, for a shell or a module file",
          .options = setting_options(),
          .main = print_environment};
}

}  // namespace sluice::tools
