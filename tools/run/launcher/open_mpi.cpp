#include "tools/run/launcher/open_mpi.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::tools {
namespace {

constexpr const char* kAgent = "OMPI_MCA_orte_fork_agent";
constexpr const char* kAgent5 = "PRTE_MCA_odls_base_exec_agent";
constexpr const char* kSiteAgent = "OMPI_MCA_sluice_site_agent";
constexpr const char* kProgram = "OMPI_SLUICE_PROGRAM";
constexpr const char* kStartScript = "OMPI_SLUICE_START";
constexpr const char* kSetByLauncher = "OMPI_MCA_sluice_set_by_launcher";

// Copies pose as MCA parameters, since only those also reach the ranks that MPI_Comm_spawn starts.
std::string copy_of(const std::string& variable) { return "OMPI_MCA_sluice_" + variable; }

// Parameters pass through the remote shell, so whatever it might read travels as %XX.
std::string escaped(std::string_view value) {
  std::string text;
  for (const char letter : value) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain =
        std::isalnum(byte) != 0 || std::string_view("/_-.,:").find(letter) != std::string_view::npos;
    text += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return text;
}

std::string unescaped_variable(const std::string& name) {
  const std::string text = environment_value(name.c_str());
  std::string value;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%' && i + 2 < text.size()) {
      std::from_chars(&text[i + 1], &text[i + 3], byte, 16);
      i += 2;
    }
    value += static_cast<char>(byte);
  }
  return value;
}

Words forwarded_names() {
  Words names{kJobVariable, "FI_PROVIDER"};
  for (const Setting& setting : setting_table()) names.emplace_back(setting.variable);
  return names;
}

std::string value_in(const Variables& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

// mpirun splits the agent at spaces, and hands it to the remote shell in double quotes. A path that would not
// survive that travels in a variable, and a script with tabs for spaces and a quoted "$" fetches it.
std::string agent_for(const std::string& program) {
  // Without env, a host that lacks the program can end the job with status 0.
  if (survives_remote_shell(program)) return "/usr/bin/env " + program + " rank --";
  return fmt::format("/bin/sh -c eval\teval\t'$'{{{}:?}} sh", kStartScript);
}

struct Parameters {
  Variables values;
  Variables sources;  // such as "default"
};

// The parameters that mpirun would see, from its files and the environment with `changes`, named as
// variables. Empty where there is no Open MPI. It can take half a second.
Parameters effective_parameters(const Words& command, const Variables& changes) {
  std::string script;
  for (const auto& [name, value] : changes) script += fmt::format("{}={} ", name, shell_word(value));
  script += shell_word(ompi_info_for(command));
  Parameters parameters;
  for (const std::string& line : split(output_of(script + " --all --parsable 2>/dev/null"), '\n')) {
    const Words fields = split(line, ':');  // mca:FRAMEWORK:base:param:NAME:value:VALUE
    if (fields.size() < 7 || fields[3] != "param") continue;
    const std::string name = std::string(kParameterPrefix) + fields[4];
    if (fields[5] == "source") parameters.sources[name] = fields[6];
    if (fields[5] != "value") continue;
    std::string value = line.substr(line.find(":value:") + std::string_view(":value:").size());
    if (fields.size() > 7) value = value.substr(1, value.size() - 2);  // quoted, as it holds a colon
    parameters.values[name] = value;
  }
  return parameters;
}

// The parameters, given `wanted`. Throws Error if an administrator's override file beats one of those.
Parameters checked_parameters(const Words& command, Variables wanted, Variables files) {
  std::erase_if(wanted, [](const auto& entry) { return !entry.first.starts_with(kParameterPrefix); });
  // Loading no components saves a quarter of a second.
  constexpr const char* kPath = "OMPI_MCA_mca_base_component_path";
  files[kPath] = "/dev/null";
  if (wanted.contains(kPath)) wanted[kPath] = files[kPath];
  files.insert(wanted.begin(), wanted.end());
  Parameters parameters = effective_parameters(command, files);
  for (const auto& [name, value] : parameters.values) {
    if (wanted.contains(name) && wanted.at(name) != value) {
      throw Error("Open MPI forces {} to {}, which keeps Sluice out; remove it from {}",
                  name.substr(kParameterPrefix.size()), in_quotes(value), "openmpi-mca-params-override.conf");
    }
  }
  return parameters;
}

Variables parameter_files(const Variables& given) {
  Variables files;
  for (const char* name : {"OMPI_MCA_mca_base_param_files", "OMPI_MCA_mca_base_envar_file_prefix"}) {
    if (given.contains(name)) files[name] = given.at(name);
  }
  return files;
}

std::string find_site_agent(const Parameters& parameters) {
  const std::string ours = agent_for(environment_value(kProgram));
  for (const char* variable : {kAgent, kAgent5}) {
    std::string inherited = environment_value(variable);
    if (!inherited.empty() && inherited != ours) return inherited;
  }
  if (environment_value(kAgent) == ours) return unescaped_variable(kSiteAgent);
  return value_in(parameters.values, kAgent);
}

}  // namespace

bool survives_remote_shell(std::string_view text) {
  return text.find_first_of(" \t\n\"$`\\!=") == std::string_view::npos;
}

std::string ompi_info_for(const Words& command) {
  if (!command.empty() && command.front().find('/') != std::string::npos) {
    const auto beside = std::filesystem::absolute(command.front()).parent_path() / "ompi_info";
    if (is_program(beside)) return beside;
  }
  return find_rank_program("ompi_info");
}

Variables forwarding_variables(const Variables& job, const Words& command) {
  const Variables given = launcher_variables(command);
  if (given.contains(kAgent)) {
    throw Error("orte_fork_agent on the command line would replace Sluice's; set {} instead, and both run",
                kAgent);
  }
  const std::string program = own_program();
  const Parameters parameters = checked_parameters(command, job, parameter_files(given));
  if (const std::string source = value_in(parameters.sources, kAgent); !source.empty() && source != "default")
    checked_parameters(command, {{kAgent, agent_for(program)}}, {});
  Variables variables{{kAgent, agent_for(program)},
                      {kAgent5, agent_for(program)},
                      {kSiteAgent, escaped(find_site_agent(parameters))},
                      {kProgram, program},
                      {kStartScript, fmt::format(R"(exec "${}" rank -- "$@")", kProgram)},
                      {kSetByLauncher, ""}};
  for (const std::string& name : forwarded_names()) {
    variables[copy_of(name)] = escaped(value_in(job, name));
    if (given.contains(name)) variables[kSetByLauncher] += name + ",";
  }
  return variables;
}

Variables forwarded_variables() {
  const Words set_by_launcher = split(environment_value(kSetByLauncher), ',');
  Variables variables;
  for (const std::string& name : forwarded_names()) {
    const std::string copy = unescaped_variable(copy_of(name));
    const std::string own = environment_value(name.c_str());
    if (copy.empty() || own == copy) continue;
    if (!own.empty()) {
      if (std::find(set_by_launcher.begin(), set_by_launcher.end(), name) != set_by_launcher.end()) continue;
      report(fmt::format(
          "this rank has {}={} but uses the job's {}; to change it, run `sluice run` or `env` anew", name,
          in_quotes(own), in_quotes(copy)));
    }
    variables[name] = copy;
  }
  return variables;
}

Words site_agent() { return split(unescaped_variable(kSiteAgent), ' '); }

}  // namespace sluice::tools
