#include "tools/run/transport_choice.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/spec.hpp"
#include "tools/run/launcher_options.hpp"
#include "tools/run/mpi_library.hpp"
#include "tools/run/repair_check.hpp"

namespace sluice::tools {
namespace {

// Open MPI and libfabric both take a list of the names allowed or, after a "^", of those left out.
bool allows(std::string_view list, std::string_view name) {
  list = trimmed(list);
  if (list.empty()) return true;
  const bool negated = list.starts_with('^');
  const Words names = split(list.substr(negated ? 1 : 0), ',');
  return negated !=
         std::any_of(names.begin(), names.end(), [&](auto& item) { return trimmed(item) == name; });
}

struct Choice {
  const char* variable;
  std::string_view value;  // the only names allowed, or "^" and one that must be left out

  bool excludes() const { return value.starts_with('^'); }

  // Whether `list` leaves no way round Sluice.
  bool is_kept_by(std::string_view list) const {
    return excludes() ? !allows(list, value.substr(1)) : list == value;
  }

  // Whether we may put our value in the place of `list` without going against the user.
  bool may_replace(std::string_view list) const {
    if (excludes()) return trimmed(list).empty() || trimmed(list).starts_with('^');
    const Words names = split(value, ',');
    return std::all_of(names.begin(), names.end(), [&](auto& name) { return allows(list, name); });
  }
};

// A route names the components by which Open MPI reaches Sluice; docs/mpi.md compares them. It travels with
// the job, so that each rank can check it. MPICH needs the same on every route.
constexpr const char* kRouteVariable = "OMPI_MCA_sluice_route";
constexpr std::string_view kDefault = "default";
constexpr std::string_view kTagsAndWindows = "cm+btl";
constexpr std::string_view kBytes = "ob1";
constexpr std::string_view kFaultTolerant = "ulfm";

constexpr const char* kPml = "OMPI_MCA_pml";
constexpr const char* kBtl = "OMPI_MCA_btl";

// On the default route. Open MPI 4 needs no btl between hosts. Should the job turn out to be version 5's, its
// windows then fail instead of using TCP.
constexpr const char* kLocalBtls = "self,vader";

// An MPI on UCX that we could not see, as in a script, stops at its start and prints this.
constexpr const char* kNoUcx = "none:Sluice_needs_an_MPI_built_with_libfabric";

std::vector<Choice> choices_for(std::string_view route) {
  // The ucx, ucc and hcoll components would carry traffic themselves. Debian also turns off osc/pt2pt, which
  // carries version 4's one-sided calls over us.
  std::vector<Choice> choices{{"FI_PROVIDER", "sluice"},
                              {"MPIR_CVAR_CH4_NETMOD", "ofi"},
                              {"OMPI_MCA_mtl", "ofi"},
                              {"OMPI_MCA_mtl_ofi_provider_include", "sluice"},
                              {"OMPI_MCA_osc", "^ucx"},
                              {"OMPI_MCA_coll_ucc_enable", "0"},
                              {"OMPI_MCA_coll_hcoll_enable", "0"}};
  const bool bytes = route == kBytes || route == kFaultTolerant;
  choices.push_back({kPml, bytes ? "ob1" : "cm"});
  if (bytes || route == kTagsAndWindows) {
    choices.push_back({kBtl, "self,ofi"});
    choices.push_back({"OMPI_MCA_btl_ofi_mode", bytes ? "2" : "0"});
  }
  // Otherwise MPI_Finalize waits for the dead.
  if (route == kFaultTolerant) choices.push_back({"OMPI_MCA_async_mpi_finalize", "true"});
  return choices;
}

// What the user put in a variable, as against an earlier `sluice env`.
std::string users_value(const char* variable) {
  std::string value = environment_value(variable);
  const std::string earlier = environment_value(kRouteVariable);
  if (earlier.empty()) return value;
  if (variable == std::string_view(kBtl) && (value == kLocalBtls || value == "self")) return "";
  for (const Choice& choice : choices_for(earlier)) {
    if (variable == std::string_view(choice.variable) && value == choice.value) return "";
  }
  return value;
}

// Adds what the route needs to `variables`.
std::string_view choose_route(const Words& command, Variables& variables) {
  const std::optional<std::string> library = open_mpi5_of(command);
  if (!library) return kDefault;
  const Variables given = launcher_variables(command);
  const auto asked = [&](const char* variable) {
    return lower_case(given.contains(variable) ? given.at(variable) : users_value(variable));
  };
  const std::string tolerant = asked("OMPI_MCA_mpi_ft_enable");
  if (!tolerant.empty() && tolerant != "0" && tolerant != "false" && tolerant != "no") return kFaultTolerant;
  if (asked(kPml) == "ob1") return kBytes;
  RepairCheck check = check_repairs(*library, given);
  variables.merge(check.proof);
  if (check.failure.empty()) return kTagsAndWindows;
  const std::string cause =
      fmt::format("pml/cm of {} needs repairs, and {}", in_quotes(*library), check.failure);
  if (asked(kPml) == "cm") throw Error("{}; do not set pml to cm", cause);
  report(cause + "; using pml/ob1 on btl/ofi");
  return kBytes;
}

Error conflict(const Choice& choice, std::string_view value, std::string_view cure) {
  std::string_view name = choice.variable;
  if (name.starts_with(kParameterPrefix)) name.remove_prefix(kParameterPrefix.size());
  return Error("{} is set to {}, which lets MPI go round Sluice (it needs {}); {}", name, in_quotes(value),
               choice.value, cure);
}

}  // namespace

Variables transport_choice(const Words& command, const Settings& settings) {
  check_environment_is_passed_on(command);
  const DriverSpec::Kind driver = parse_driver_spec(settings.driver.spec).kind;
  Variables variables;
  const std::string_view route = choose_route(command, variables);
  const Variables given = launcher_variables(command);

  variables[kRouteVariable] = route;
  const bool shares_memory = settings.shm && driver != DriverSpec::Kind::kMemif;
  if (users_value(kBtl).empty()) variables[kBtl] = shares_memory ? kLocalBtls : "self";
  // Version 4's osc/rdma would print that it cannot reach the peers, before it gives way to osc/pt2pt.
  if (route == kDefault) variables.emplace("OMPI_MCA_bml_r2_show_unreach_errors", "false");
  if (environment_value("UCX_TLS").empty()) variables["UCX_TLS"] = kNoUcx;
  // MPICH has shared memory of its own.
  if (!shares_memory) variables["MPIR_CVAR_NOLOCAL"] = "1";

  for (const Choice& choice : choices_for(route)) {
    const std::string inherited = users_value(choice.variable);
    if (!choice.is_kept_by(inherited) && !choice.may_replace(inherited)) {
      throw conflict(choice, inherited, fmt::format("unset {}", choice.variable));
    }
    if (const auto found = given.find(choice.variable);
        found != given.end() && !choice.is_kept_by(found->second)) {
      throw conflict(choice, found->second, "take it off the command line");
    }
    variables[choice.variable] = choice.is_kept_by(inherited) ? inherited : choice.value;
  }
  return variables;
}

void check_choice_arrived() {
  for (const Choice& choice : choices_for(environment_value(kRouteVariable))) {
    const std::string value = environment_value(choice.variable);
    if (!choice.is_kept_by(value) && !std::string_view(choice.variable).starts_with("MPIR_")) {
      throw conflict(choice, value, "take it out of the launcher's options and the environment");
    }
  }
}

}  // namespace sluice::tools
