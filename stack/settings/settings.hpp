#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "driver/options.hpp"

namespace sluice {

// What the user chose. An empty path means "off".
struct Settings {
  DriverOptions driver;
  bool shm = true;
  std::optional<Faults> faults;
  std::string stats_folder;
  std::string capture_folder;
  uint64_t capture_size = 256 << 20;
  Duration peer_timeout = 60s;
  bool encrypt = false;
  std::string key_file;
  std::string key_log;
  bool quiet = false;

  // These have no option: the code that opens the endpoint decides.
  std::string mpi_job;                  // if given, a lost peer of a different job fails no wildcard receive
  bool greets = false;                  // as rank 0, it prints the job's first line and its last
  bool waits_for_stopped_peers = true;  // for those that a signal has stopped, as for those in a debugger
};

inline constexpr std::string_view kVariablePrefix = "FI_SLUICE_";
// No setting of the user's: `sluice run` draws it, and the ranks of a job find each other by it.
inline constexpr const char* kJobVariable = "FI_SLUICE_JOB";

// One row of the table behind the variables, libfabric's list of them, and the options of `run` and `env`.
struct Setting {
  enum class Kind { kText, kSwitch, kOffSwitch, kFolder, kFile };

  const char* option;
  const char* variable;
  const char* value_name;  // empty for a switch
  const char* help;
  Kind kind;
  void (*parse)(std::string_view value, Settings& settings);

  // `origin` is the option or the variable that gave the value. Throws an Error that starts with it.
  void apply(std::string_view origin, std::string_view value, Settings& settings) const;
};

std::span<const Setting> setting_table();

// Gives a variable's value. An empty one counts as not set.
using Lookup = std::function<std::string(const char* variable)>;

// Throws Error.
Settings parse_settings(const Lookup& lookup);

// Takes NAME=VALUE entries, ended by null. Throws Error for a name that has our prefix but is not ours.
void reject_unknown_variables(const char* const* environment);

// The Lookup of this process.
std::string environment_value(const char* variable);

// Throws Error.
Settings settings_from_environment();

}  // namespace sluice
