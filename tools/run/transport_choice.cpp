#include "tools/run/transport_choice.hpp"

#include <unistd.h>

#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/spec.hpp"
#include "tools/run/component.hpp"
#include "tools/run/launcher/open_mpi.hpp"
#include "tools/run/launcher/options.hpp"
#include "tools/run/repair_check.hpp"

namespace sluice::tools {
namespace {

// These travel with the job, for `sluice rank`.
constexpr const char* kRouteVariable = "OMPI_MCA_sluice_route";
constexpr const char* kComponentVariable = "OMPI_MCA_sluice_component";
constexpr const char* kGuessVariable = "OMPI_MCA_sluice_guess";

constexpr const char* kPmixComponentPath = "PMIX_MCA_mca_base_component_path";
constexpr const char* kBtl = "OMPI_MCA_btl";
constexpr const char* kFragmentSize = "OMPI_MCA_osc_pt2pt_buffer_size";
constexpr const char* kAddAllRanks = "OMPI_MCA_mpi_add_procs_cutoff";

// For the routes that need no btl between hosts.
constexpr const char* kLocalBtls = "self,vader";

// An MPI on UCX that we could not see, as in a script, stops at its start and prints this.
constexpr const char* kNoUcx = "none:Sluice_needs_an_MPI_built_with_libfabric";
constexpr const char* kNoUcxForShmem = "none:Sluice_does_not_carry_OpenSHMEM";

constexpr const char* kNoComponent =
    "no component of Sluice fits this Open MPI, so it runs on pml/ob1 and btl/ofi; build one with "
    "`sluice add-mpi mpicc`";

// What the user put in a variable, as against an earlier `sluice env`.
std::string users_value(const char* variable) {
  std::string value = environment_value(variable);
  const Route* earlier = route_named(environment_value(kRouteVariable));
  if (earlier == nullptr) return value;
  if (variable == std::string_view(kBtl) && (value == kLocalBtls || value == "self")) return "";
  for (const Choice& choice : earlier->choices()) {
    if (variable == std::string_view(choice.variable) && value == choice.value) return "";
  }
  return value;
}

bool asks_for_fault_tolerance(const Variables& given) {
  constexpr const char* kName = "OMPI_MCA_mpi_ft_enable";
  const std::string value = lower_case(given.contains(kName) ? given.at(kName) : environment_value(kName));
  return !value.empty() && value != "0" && value != "false" && value != "no";
}

// Tells installations apart, and can pass through any shell.
std::string mark_of(const std::filesystem::path& ompi_info) {
  std::error_code error;
  return std::to_string(std::filesystem::hash_value(std::filesystem::canonical(ompi_info, error)));
}

Error conflict(const Choice& choice, std::string_view value, std::string_view cure) {
  std::string_view name = choice.variable;
  if (name.starts_with(kParameterPrefix)) name.remove_prefix(kParameterPrefix.size());
  if (name == "pml" && trimmed(value) == "cm")
    return Error("pml is set to cm, which this job cannot use safely (it needs {}); {}", choice.value, cure);
  return Error("{} is set to {}, which lets MPI go round Sluice (it needs {}); {}", name, in_quotes(value),
               choice.value, cure);
}

// Why the user's own settings rule the route out, if they do.
std::optional<Error> objection_to(const Route& route, const Variables& given) {
  for (const Choice& choice : route.choices()) {
    const std::string inherited = users_value(choice.variable);
    if (!choice.is_kept_by(inherited) && !choice.may_replace(inherited))
      return conflict(choice, inherited, fmt::format("unset {}", choice.variable));
    if (const auto found = given.find(choice.variable);
        found != given.end() && !choice.is_kept_by(found->second))
      return conflict(choice, found->second, "take it off the command line");
  }
  return std::nullopt;
}

// The value of UCX_TLS. Open MPI's OpenSHMEM runs on UCX alone. Its job is not refused, because a program
// that is linked with it may call only MPI.
std::string ucx_transports(const MpiLibrary& library, const Words& command) {
  const std::string inherited = environment_value("UCX_TLS");
  const bool is_users = !inherited.empty() && inherited != kNoUcx && inherited != kNoUcxForShmem;
  if (library.open_shmem.empty()) return is_users ? inherited : kNoUcx;
  const bool has_ucx = is_users || launcher_variables(command).contains("UCX_TLS");
  report(fmt::format("{} uses OpenSHMEM, which Sluice does not carry, so {}", in_quotes(library.open_shmem),
                     has_ucx ? "those calls go over UCX, as UCX_TLS is set; only MPI calls go over Sluice"
                             : "shmem_init will fail; run it without Sluice, or set UCX_TLS=all to put "
                               "OpenSHMEM on UCX and MPI on Sluice"));
  return is_users ? inherited : kNoUcxForShmem;
}

}  // namespace

ChosenRoute choose_route(const MpiLibrary& library, const Words& command) {
  const Variables given = launcher_variables(command);
  const std::vector<const Route*> routes = routes_for(library, asks_for_fault_tolerance(given));
  std::string unproved;
  for (const Route* route : routes) {
    if (objection_to(*route, given)) continue;
    if (library.open_mpi == 0 || route->pml == "sluice") return {*route};
    RepairCheck check = check_repairs(library.file, *route, given);
    if (check.failure.empty()) {
      if (!unproved.empty()) unproved += "; using pml/ob1 on btl/ofi";
      return {*route, route->pml == "cm" ? std::move(check.proof) : Variables{},
              library.open_mpi == 4 ? kNoComponent : unproved};
    }
    unproved =
        fmt::format("pml/{} of {} needs repairs, and {}", route->pml, in_quotes(library.file), check.failure);
  }
  // The job may not be that library's at all. If it is, the provider refuses it.
  if (!unproved.empty() && !library.ompi_info.empty() && !objection_to(*routes.back(), given))
    return {*routes_for({}, false).front(), {}, unproved + "; its own jobs will be refused"};
  if (!unproved.empty()) {
    throw Error(
        "{}; do not set pml, or build Sluice's own with `sluice add-mpi mpicc`, or use a standard build of "
        "Open MPI",
        unproved);
  }
  throw Error(*objection_to(*routes.front(), given));
}

Variables transport_choice(const Words& command, const Settings& settings) {
  check_environment_is_passed_on(command);
  const MpiLibrary library = find_mpi_library(command);
  auto [route, variables, drawback] = choose_route(library, command);
  if (!drawback.empty()) report(drawback);

  variables[kRouteVariable] = route.name;
  variables[kComponentVariable] = route.pml == "sluice" ? library.component : "";
  variables[kGuessVariable] = library.ompi_info.empty() ? "" : mark_of(library.ompi_info);
  // An inherited value goes in too. It may be that of an earlier `sluice env`, and the job's copies need it.
  const auto unless_set = [&all = variables](const char* name, const char* ours) {
    const std::string value = environment_value(name);
    all[name] = value.empty() ? ours : value;
  };
  if (route.pml == "sluice") {
    // Under mpirun, `sluice rank` sets it again.
    const std::string path = component_search_path(library.component);
    if (survives_remote_shell(path) || is_srun(command)) variables[kComponentPath] = path;
    // Version 5 would hand that path to PMIx too, which warns of all in it. This one names no folder.
    if (library.open_mpi == 5) unless_set(kPmixComponentPath, ":");
  }
  const bool shares_memory =
      settings.shm && parse_driver_spec(settings.driver.spec).kind != DriverSpec::Kind::kMemif;
  if (users_value(kBtl).empty()) variables[kBtl] = shares_memory ? kLocalBtls : "self";
  // Version 4's osc/rdma would print that it cannot reach the peers, before it gives way to osc/pt2pt.
  if (library.open_mpi == 4) variables.emplace("OMPI_MCA_bml_r2_show_unreach_errors", "false");
  // osc/pt2pt sends the data of a longer accumulate apart from its header, and lets later ones change places
  // while it waits for that. On TCP, data of up to 64 KiB is there first.
  if (library.open_mpi == 4) unless_set(kFragmentSize, "65472");
  variables["UCX_TLS"] = ucx_transports(library, command);
  // Open MPI then hands over every rank's address at the start. We ask a silent rank's neighbours about it.
  unless_set(kAddAllRanks, "2147483647");
  // Many modules of Intel MPI name a provider, and it would then find none.
  variables["I_MPI_OFI_PROVIDER"] = "sluice";
  // MPICH and its offspring have shared memory of their own.
  if (!shares_memory) variables.insert({{"MPIR_CVAR_NOLOCAL", "1"}, {"I_MPI_FABRICS", "ofi"}});

  for (const Choice& choice : route.choices()) {
    const std::string inherited = users_value(choice.variable);
    variables[choice.variable] = choice.is_kept_by(inherited) ? inherited : choice.value;
  }
  return variables;
}

void settle_choice_in_rank(const Words& program, const Settings& settings) {
  // A script may have loaded another Open MPI since the guess. Its daemon is this process's parent.
  std::error_code error;
  const auto daemon = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", getppid()), error);
  const auto ompi_info = daemon.parent_path() / "ompi_info";
  const std::string guess = environment_value(kGuessVariable);
  if (!guess.empty() && !error && is_program(ompi_info) && mark_of(ompi_info) != guess)
    set_variables(transport_choice({daemon, program.front()}, settings));

  const std::string component = environment_value(kComponentVariable);
  if (!component.empty()) {
    const auto file = components_folder() / component / kComponentFile;
    if (!std::filesystem::exists(file))
      throw Error("{} is missing; copy its folder from the host that starts the job",
                  in_quotes(file.native()));
    set_variables({{kComponentPath, component_search_path(component)}});
  }
}

void check_choice_arrived() {
  const Route* route = route_named(environment_value(kRouteVariable));
  if (route == nullptr)
    throw Error(
        "this rank has no settings from this release of Sluice; use `sluice run`, or run `sluice env` anew");
  for (const Choice& choice : route->choices()) {
    const std::string value = environment_value(choice.variable);
    if (!choice.is_kept_by(value) && !std::string_view(choice.variable).starts_with("MPIR_")) {
      throw conflict(choice, value, "take it out of the launcher's options and the environment");
    }
  }
}

}  // namespace sluice::tools
