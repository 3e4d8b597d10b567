#include <algorithm>
#include <array>
#include <cstdio>

#include "base/error.hpp"
#include "driver/syntax.hpp"
#include "tools/doctor/host.hpp"
#include "tools/doctor/pairs.hpp"

namespace sluice::tools {
namespace {

// The settings that decide where packets go.
bool is_offered(const Setting& setting) {
  constexpr std::array<std::string_view, 4> kOptions{"--driver", "--ports", "--dscp", "--priority"};
  return std::ranges::count(kOptions, setting.option) != 0;
}

Settings settings_of(const Arguments& arguments) {
  Settings settings = settings_from_environment();
  for (const Setting& setting : setting_table()) {
    const auto given = arguments.options.find(setting.option);
    if (given != arguments.options.end()) setting.apply(setting.option, given->second, settings);
  }
  settings.capture_folder.clear();  // probes do not belong among a job's captures
  return settings;
}

// Gives the exit status.
int print(const Findings& findings) {
  constexpr std::array kWords{"ok", "warn", "no", "FAIL"};
  for (const auto& [health, subject, text] : findings) {
    fmt::print("{:<4}  {:<13} {}\n", kWords.at(static_cast<size_t>(health)), subject + ":", text);
  }
  std::fflush(stdout);
  return std::ranges::count(findings, Health::kFailed, &Finding::health) == 0 ? 0 : 1;
}

bool is_under_other_launcher() {
  return !environment_value("PMI_RANK").empty() ||
         syntax::number<int>(environment_value("SLURM_STEP_NUM_TASKS")).value_or(0) > 1;
}

int doctor(const Arguments& arguments) {
  const Settings settings = settings_of(arguments);
  if (Launcher::is_present()) {
    Launcher launcher;
    if (const auto findings = examine_pairs(launcher, settings)) return print(*findings);
    if (launcher.rank() != 0) return 0;
    print({{Health::kWarning, "pairs", "all ranks are on this host; start one on each host to test"}});
  } else if (is_under_other_launcher()) {
    throw Error("this launcher offers no PMIx, which the test of pairs needs; use mpirun or srun --mpi=pmix");
  }
  const int status = print(examine_host(settings));
  return print(examine_mpi()) | status;
}

}  // namespace

Command doctor_command() {
  Command command{.name = "doctor",
                  .summary = "Check this host's drivers and MPI; under a launcher, test every pair of hosts",
                  .main = doctor};
  for (const Setting& setting : setting_table()) {
    if (is_offered(setting)) command.options.push_back({setting.option, setting.value_name, setting.help});
  }
  return command;
}

}  // namespace sluice::tools
