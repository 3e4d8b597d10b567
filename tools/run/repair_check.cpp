#include "tools/run/repair_check.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "mpi_adapter/open_mpi/proof/identity.hpp"
#include "stack/settings/settings.hpp"
#include "tools/run/provider.hpp"

namespace sluice::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPassed = "passed";
constexpr std::string_view kFailed = "failed: ";
constexpr std::string_view kOurs = "sluice: ";

// The check is a job of its own, so it gets only the variables that say which code runs, and how.
bool bears_on_check(std::string_view name) {
  const auto prefixes = {
      "FI_HOOK",     "LD_LIBRARY_PATH",    "OMPI_MCA_mtl_ofi_", "OMPI_MCA_mca_base_component_path",
      "OPAL_PREFIX", "OPAL_LIBDIR",        "OPAL_PKGLIBDIR",    "OPAL_DESTDIR",
      "PMIX_PREFIX", "PMIX_INSTALL_PREFIX"};
  return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

Variables environment_of_check(const Route& route, const Variables& given) {
  Variables variables = given;
  variables.merge(own_variables());
  std::erase_if(variables, [](const auto& entry) { return !bears_on_check(entry.first); });
  variables.merge(Variables{{"FI_PROVIDER_PATH", provider_file().parent_path()},
                            {"FI_PROVIDER", "sluice"},
                            {"FI_SLUICE_DRIVER", "udp:lo"},
                            {"FI_SLUICE_SHM", "0"},
                            {"OMPI_MCA_pml", std::string(route.pml)},
                            {"OMPI_MCA_mtl", "ofi"},
                            {"OMPI_MCA_btl", route.pml == "cm" ? "self" : "ofi"},
                            {"OMPI_MCA_ess_singleton_isolated", "1"},
                            {"OMPI_MCA_osc", "^ucx"},
                            {"OMPI_MCA_coll", "basic,libnbc,self"}});
  variables["OMPI_MCA_mtl_ofi_provider_include"] = "sluice";
  for (const Choice& choice : route.extra) variables[choice.variable] = choice.value;
  return variables;
}

// Empty if the user has no cache folder.
fs::path cache_file(const std::string& command) {
  const fs::path cache = environment_value("XDG_CACHE_HOME");
  const fs::path home = environment_value("HOME");
  if (!cache.is_absolute() && !home.is_absolute()) return {};
  return (cache.is_absolute() ? cache : home / ".cache") / "sluice/repairs" /
         fmt::format("{:016x}", std::hash<std::string>{}(command));
}

// Empty unless the file holds a verdict under this key.
std::string recall(const fs::path& file, const std::string& key) {
  std::ostringstream contents;
  contents << std::ifstream(file).rdbuf();
  return contents.view().starts_with(key) ? contents.str().substr(key.size()) : "";
}

// Jobs may start at once, so the file appears whole. Without it the next job only checks again.
void remember(const fs::path& file, const std::string& contents) {
  if (file.empty()) return;
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  const fs::path draft = fmt::format("{}.{}", file.native(), getpid());
  if (std::ofstream(draft) << contents << std::flush) fs::rename(draft, file, ignored);
  fs::remove(draft, ignored);
}

bool is_verdict(std::string_view line) { return line == kPassed || line.starts_with(kFailed); }

// The verdict, or else the line that best says why there is none.
std::string run_check(const std::string& command) {
  // Open MPI needs these, but they do not bear on the verdict.
  const Words lines =
      split(output_of("env -i PATH=\"$PATH\" TMPDIR=\"${TMPDIR:-/tmp}\" HOME=\"${HOME:-/}\" " + command +
                      " </dev/null 2>&1"),
            '\n');
  if (lines.empty()) return "it printed nothing";
  if (is_verdict(lines.back())) return lines.back();
  for (const std::string& line : lines) {
    if (line.starts_with(kOurs)) return line.substr(kOurs.size());
  }
  const auto telling = std::ranges::find_if(lines, [](const auto& line) { return !line.starts_with("--"); });
  return telling != lines.end() ? *telling : lines.front();
}

}  // namespace

RepairCheck check_repairs(const std::string& library, const Route& route, const Variables& given) {
  const fs::path program = install_prefix() / "lib/sluice/sluice-check-repairs";
  if (!is_program(program)) {
    throw Error("cannot run {}; install Sluice whole, with bin and lib side by side",
                in_quotes(program.native()));
  }
  const std::string identity = open_mpi::identity_of(library);
  Variables variables = environment_of_check(route, given);
  variables[open_mpi::kProofVariable] = identity;
  std::string command;
  for (const auto& [name, value] : variables) command += shell_word(fmt::format("{}={}", name, value)) + ' ';
  // env would take a path with "=" in it for another variable.
  command +=
      fmt::format("/bin/sh -c 'exec \"$0\" \"$1\"' {} {}", shell_word(program.native()), shell_word(library));

  const auto age = [](const fs::path& file) { return fs::last_write_time(file).time_since_epoch().count(); };
  const std::string key = fmt::format("{}\n{} {}\n", command, age(provider_file()), age(program));
  const fs::path file = cache_file(command);
  std::string verdict = recall(file, key);
  if (!is_verdict(verdict)) {
    verdict = run_check(command);
    if (!is_verdict(verdict)) return {.failure = "they could not be checked: " + as_text(verdict)};
    remember(file, key + verdict);
  }
  if (verdict != kPassed)
    return {.failure = "they fail the check of " + as_text(verdict.substr(kFailed.size()))};
  return {.proof = {{open_mpi::kProofVariable, identity}}};
}

}  // namespace sluice::tools
