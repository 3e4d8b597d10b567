#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/doctor/host.hpp"
#include "tools/run/open_mpi.hpp"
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

Finding unsupported(const std::string& subject, const std::string& name) {
  return {Health::kWarning, subject,
          name +
              " is built with libfabric, but only Open MPI 4.1 is supported; check with --stats that Sluice "
              "carries its jobs"};
}

Finding examine_open_mpi(const fs::path& ompi_info) {
  const std::string answer = answer_of(ompi_info, "--parsable");
  const std::string version = field(answer, "ompi:version:full:");
  if (version.empty()) return silent("Open MPI", ompi_info);
  const std::string name = title(version, ompi_info);
  if (field(answer, "mca:mtl:ofi:").empty()) {
    return {Health::kUnavailable, "Open MPI",
            name + " has no libfabric support (mtl ofi); use a build configured with --with-ofi"};
  }
  try {
    forwarding_variables(transport_choice(), {ompi_info.parent_path() / "mpirun"});
  } catch (const Error& error) {
    return {Health::kUnavailable, "Open MPI", fmt::format("{}: {}", name, error.what())};
  }
  if (version.starts_with("4.1.")) return {Health::kOk, "Open MPI", name + ", built with libfabric"};
  return unsupported("Open MPI", name);
}

Finding examine_mpich(const fs::path& mpichversion) {
  const std::string answer = answer_of(mpichversion, "");
  const std::string version = field(answer, "MPICH Version:");
  if (version.empty()) return silent("MPICH", mpichversion);
  const std::string name = title(version, mpichversion);
  if (field(answer, "MPICH Device:").find("ofi") != std::string::npos) return unsupported("MPICH", name);
  return {Health::kUnavailable, "MPICH",
          name + " is built without libfabric, so its jobs would go round Sluice; use Open MPI"};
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
  if (std::ranges::all_of(findings,
                          [](const Finding& each) { return each.health == Health::kUnavailable; })) {
    findings.push_back(
        {Health::kFailed, "MPI", "none on PATH can use Sluice; install openmpi-bin, or load its module"});
  }
  findings.insert(findings.begin(), examine_provider());
  return findings;
}

}  // namespace sluice::tools
