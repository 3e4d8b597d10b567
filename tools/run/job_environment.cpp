#include "tools/run/job_environment.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/file_output.hpp"
#include "stack/host/key_log.hpp"
#include "stack/settings/key_file.hpp"
#include "stack/settings/settings.hpp"
#include "tools/run/fallback_guard.hpp"
#include "tools/run/launcher/hydra.hpp"
#include "tools/run/launcher/open_mpi.hpp"
#include "tools/run/launcher/slurm.hpp"
#include "tools/run/provider.hpp"
#include "tools/run/transport_choice.hpp"

namespace sluice::tools {
namespace {

const char* origin_of(const Setting& setting, const Arguments& arguments) {
  return arguments.options.contains(setting.option) ? setting.option : setting.variable;
}

// From the option, or else the variable. Empty if neither is set.
std::string checked_value(const Setting& setting, const Arguments& arguments) {
  const auto option = arguments.options.find(setting.option);
  const bool given = option != arguments.options.end();
  if (given && setting.kind == Setting::Kind::kOffSwitch) return "0";
  std::string value(trimmed(given ? option->second : environment_value(setting.variable)));
  if (value.empty()) {
    if (given) throw Error("{}: the value is empty; give {}", setting.option, setting.value_name);
    return value;
  }
  Settings unused;
  setting.apply(origin_of(setting, arguments), value, unused);
  // Ranks may start in another folder.
  const bool is_path = setting.kind == Setting::Kind::kFolder || setting.kind == Setting::Kind::kFile;
  return is_path ? std::filesystem::absolute(value).native() : value;
}

void make_folder(const char* origin, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  // Each rank says for itself that it has no room, and goes on.
  if (error && !is_lack_of_room(error.value())) {
    throw Error("{}: cannot use the folder {}: {}; name one that you can write to", origin, in_quotes(folder),
                error.message());
  }
}

}  // namespace

std::vector<Option> setting_options() {
  std::vector<Option> options;
  for (const Setting& setting : setting_table()) {
    options.push_back(
        {setting.option, setting.value_name, fmt::format("{} [{}]", setting.help, setting.variable)});
  }
  return options;
}

Variables job_environment(const Arguments& arguments, const std::string& job_id) {
  Variables resumed = unguard_variables();
  set_variables(resumed);
  reject_unknown_variables(environ);
  Variables job;
  for (const Setting& setting : setting_table()) job[setting.variable] = checked_value(setting, arguments);
  const Settings settings = parse_settings([&](const char* variable) { return job.at(variable); });
  if (!settings.key_file.empty()) read_key_file(settings.key_file);

  job[kJobVariable] = job_id;
  job["FI_PROVIDER_PATH"] = provider_search_path();
  job.merge(transport_choice(arguments.command, settings));
  job.merge(forwarding_variables(job, arguments.command));
  job.merge(slurm_variables(job));
  job.merge(hydra_variables(arguments.command));
  job.merge(resumed);

  // Last, so that a refused job leaves nothing behind.
  for (const Setting& setting : setting_table()) {
    const std::string& value = job.at(setting.variable);
    if (setting.kind == Setting::Kind::kFolder && !value.empty())
      make_folder(origin_of(setting, arguments), value);
  }
  open_key_log(settings.key_log);
  return job;
}

}  // namespace sluice::tools
