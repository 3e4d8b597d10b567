#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/doctor/host.hpp"
#include "tools/run/component.hpp"
#include "tools/run/launcher/open_mpi.hpp"
#include "tools/run/provider.hpp"
#include "tools/run/transport_choice.hpp"

namespace sluice::tools {
namespace {

namespace fs = std::filesystem;

// Each once, however many links lead to it.
std::vector<fs::path> programs_named(std::string_view name) {
  std::vector<fs::path> programs;
  std::set<fs::path> seen;
  for (const std::string& folder : split(environment_value("PATH"), ':')) {
    const fs::path file = fs::path(folder) / name;
    if (access(file.c_str(), X_OK) == 0 && seen.insert(fs::canonical(file)).second) programs.push_back(file);
  }
  return programs;
}

std::string answer_of(const fs::path& program, std::string_view options) {
  return output_of(
      fmt::format("timeout 20 {} {} 2>/dev/null </dev/null", shell_word(program.native()), options));
}

// The rest of the line that starts so. Empty if there is none.
std::string field(std::string_view text, std::string_view start) {
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with(start)) return as_text(trimmed(line.substr(start.size())));
  }
  return "";
}

Finding silent(const std::string& subject, const fs::path& program) {
  return {Health::kUnavailable, subject,
          fmt::format("{} gives no version; run it to see why", in_quotes(program.native()))};
}

std::string title(const std::string& version, const fs::path& program) {
  return fmt::format("{} in {}", version, as_text(program.parent_path().native()));
}

// In the words of docs/reference/mpi.md.
std::string components_of(const Route& route) {
  std::string text = fmt::format("pml/{}{}", route.pml, route.pml == "cm" ? " on mtl/ofi" : "");
  if (route.btl.empty()) return text;
  return text + (route.pml == "ob1" ? " on btl/" : " and btl/") + split(route.btl, ',').back();
}

// Empty unless this Open MPI could have a component and has none.
std::string component_cure(const MpiLibrary& library, const fs::path& folder) try {
  const std::string wrapper = folder / "mpicc";
  if (!library.component.empty() || internal_headers(wrapper).empty()) return "";
  return fmt::format("it has headers but no component of Sluice fits; run `sluice add-mpi {}`",
                     as_text(wrapper));
} catch (const Error&) {
  return "";  // it was installed without its compiler
}

Finding examine_open_mpi(const fs::path& ompi_info) {
  const std::string answer = answer_of(ompi_info, "--parsable");
  const std::string version = field(answer, "ompi:version:full:");
  if (version.empty()) return silent("Open MPI", ompi_info);
  const bool has_libfabric = !field(answer, "mca:btl:ofi:").empty();
  const std::string name = title(version, ompi_info) + (has_libfabric ? ", built with libfabric" : "");
  try {
    const Words launcher{ompi_info.parent_path() / "mpirun"};
    const MpiLibrary library = find_mpi_library(launcher);
    const std::string cure = component_cure(library, ompi_info.parent_path());
    if (library.component.empty() && !has_libfabric) {
      throw Error("{}", cure.empty()
                            ? "it has neither internal headers nor libfabric support (btl ofi); use a "
                              "build configured with --with-devel-headers or --with-ofi"
                            : cure);
    }
    const ChosenRoute chosen = choose_route(library, launcher);
    Variables choices;
    for (const Choice& choice : chosen.route.choices()) choices[choice.variable] = choice.value;
    forwarding_variables(choices, launcher);

    std::string warning = cure.empty() ? chosen.drawback : cure;
    if (warning.empty() && !version.starts_with("4.1.") && !version.starts_with("5.0."))
      warning = "Sluice is tested with 4.1 and 5.0";
    const std::string text = fmt::format("{}; jobs take {}", name, components_of(chosen.route));
    if (warning.empty()) return {Health::kOk, "Open MPI", text};
    return {Health::kWarning, "Open MPI", fmt::format("{}; {}", text, warning)};
  } catch (const Error& error) {
    return {Health::kUnavailable, "Open MPI", fmt::format("{}: {}", name, error.what())};
  }
}

// For any library that descends from MPICH, and has libfabric.
Finding examine_ofi_route(const std::string& subject, const std::string& name) try {
  check_environment_is_passed_on({});
  choose_route({});
  return {Health::kOk, subject, name + ", built with libfabric; jobs take ch4:ofi"};
} catch (const Error& error) {
  return {Health::kUnavailable, subject, fmt::format("{}: {}", name, error.what())};
}

// MVAPICH has the same program.
Finding examine_mpich(const fs::path& mpichversion) {
  const std::string answer = answer_of(mpichversion, "");
  const std::string subject = answer.starts_with("MVAPICH") ? "MVAPICH" : "MPICH";
  const std::string version = field(answer, subject + " Version:");
  if (version.empty()) return silent(subject, mpichversion);
  const std::string name = title(version, mpichversion);
  if (field(answer, subject + " Device:").find("ofi") != std::string::npos)
    return examine_ofi_route(subject, name);
  return {Health::kUnavailable, subject,
          fmt::format(
              "{} is built without libfabric, so it cannot reach Sluice; use Open MPI, or an {} built with "
              "--with-device=ch4:ofi",
              name, subject)};
}

Finding examine_intel_mpi(const fs::path& impi_info) {
  const fs::path launcher = impi_info.parent_path() / "mpiexec.hydra";
  const std::string version =
      field(answer_of(launcher, "--version"), "Intel(R) MPI Library for Linux* OS, Version");
  if (version.empty()) return silent("Intel MPI", launcher);
  return examine_ofi_route("Intel MPI", title(version.substr(0, version.find(" Build")), launcher));
}

Finding examine_provider() try {
  provider_search_path();
  check_provider_loads();
  return {Health::kOk, "provider", as_text(provider_file().native())};
} catch (const Error& error) {
  return {Health::kFailed, "provider", error.what()};
}

}  // namespace

Findings examine_mpi() {
  Findings findings;
  for (const fs::path& program : programs_named("ompi_info")) findings.push_back(examine_open_mpi(program));
  for (const fs::path& program : programs_named("mpichversion")) findings.push_back(examine_mpich(program));
  for (const fs::path& program : programs_named("impi_info")) findings.push_back(examine_intel_mpi(program));
  if (std::ranges::all_of(findings,
                          [](const Finding& each) { return each.health == Health::kUnavailable; })) {
    findings.push_back(
        {Health::kFailed, "MPI", "none on PATH can use Sluice; install openmpi-bin, or load its module"});
  }
  findings.insert(findings.begin(), examine_provider());
  return findings;
}

}  // namespace sluice::tools
