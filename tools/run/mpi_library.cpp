#include "tools/run/mpi_library.hpp"

#include <fstream>
#include <optional>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/run/launcher_options.hpp"
#include "tools/run/open_mpi.hpp"

namespace sluice::tools {
namespace {

std::optional<std::string> mpi_library_of(const std::string& program, const Variables& given) {
  std::string script = "ldd " + shell_word(program) + " 2>/dev/null";
  if (const auto path = given.find("LD_LIBRARY_PATH"); path != given.end()) {
    script = fmt::format("LD_LIBRARY_PATH={} {}", shell_word(path->second), script);
  }
  for (const std::string& line : split(output_of(script), '\n')) {
    const std::string_view entry = trimmed(line);  // NAME => FILE (ADDRESS)
    const size_t file = entry.find('/');
    if (file != std::string_view::npos &&
        (entry.starts_with("libmpi.so") || entry.starts_with("libmpich.so"))) {
      return std::string(entry.substr(file, entry.rfind(" (") - file));
    }
  }
  return std::nullopt;
}

// Loading the library to ask it would run its start-up code, so we look at the names in it.
bool is_open_mpi5(const std::string& library, const std::string& program) {
  std::ostringstream contents;
  contents << std::ifstream(library, std::ios::binary).rdbuf();
  const auto has = [&](std::string_view name) {
    return contents.view().find(name) != std::string_view::npos;
  };
  // Open MPI may keep libfabric in a component, and refuses to start if that is missing.
  if (has("ompi_mpi_comm_world")) return has("MPI_Session_init");
  // A libfabric that is linked leaves its symbol versions, and one that is built in, the names of its
  // settings.
  if (has("MPICH Version") && !has("FABRIC_1.") && !has("provider_path")) {
    throw Error(
        "{} uses {}, an MPI built without libfabric, which cannot reach Sluice; use Open MPI, or an "
        "MPICH built with --with-device=ch4:ofi",
        in_quotes(program), in_quotes(library));
  }
  return false;
}

}  // namespace

std::optional<std::string> open_mpi5_of(const Words& command) {
  const Variables given = launcher_variables(command);
  for (const std::string& word : command) {
    const std::string program = find_rank_program(word);
    if (!is_program(program)) continue;
    if (const auto library = mpi_library_of(program, given))
      return is_open_mpi5(*library, word) ? library : std::nullopt;
  }
  const std::string ompi_info = ompi_info_for(command);
  if (!output_of(ompi_info + " --version 2>/dev/null").starts_with("Open MPI v5.")) return std::nullopt;
  const std::string line =
      output_of(ompi_info + " --path libdir --parsable 2>/dev/null");  // path:libdir:FOLDER
  return std::string(trimmed(line.substr(std::min(line.find('/'), line.size())))) + "/libmpi.so.40";
}

}  // namespace sluice::tools
