#include "tools/run/mpi_library.hpp"

#include <elf.h>

#include <algorithm>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/run/component.hpp"
#include "tools/run/launcher/open_mpi.hpp"
#include "tools/run/launcher/options.hpp"

namespace sluice::tools {
namespace {

// Its first `size` bytes, or as many as it has.
std::string start_of(const std::string& file, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

// Loading the library to ask it would run its start-up code, so we look at the names in it.
int open_mpi_version(const std::string& library, const std::string& program) {
  const std::string contents = start_of(library, std::filesystem::file_size(library));
  const auto has = [&](std::string_view name) { return contents.find(name) != std::string::npos; };
  // Open MPI may keep libfabric in a component, and refuses to start if that is missing.
  if (has("ompi_mpi_comm_world")) return has("MPI_Session_init") ? 5 : 4;
  // A libfabric that is linked leaves its symbol versions, and one that is built in, the names of its
  // settings.
  if ((has("MPICH Version") || has("MVAPICH Version") || has("MVAPICH2 Version")) && !has("FABRIC_1.") &&
      !has("provider_path")) {
    throw Error(
        "{} uses {}, an MPI built without libfabric, which cannot reach Sluice; use Open MPI, or an "
        "MPICH or MVAPICH built with --with-device=ch4:ofi",
        in_quotes(program), in_quotes(library));
  }
  return 0;
}

MpiLibrary examine(const std::string& file, const std::string& program) {
  const int version = open_mpi_version(file, program);
  return {file, version, version == 0 ? "" : find_component(file)};
}

std::optional<std::string> first_named(const Words& files, std::initializer_list<std::string_view> starts) {
  for (const std::string& file : files) {
    const std::string name = std::filesystem::path(file).filename();
    if (std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); })) return file;
  }
  return std::nullopt;
}

std::optional<std::string> mpi_library_among(const Words& files) {
  return first_named(files, {"libmpi.so", "libmpich.so"});
}

}  // namespace

Words libraries_of(const std::string& program, const Variables& given) {
  if (start_of(program, SELFMAG) != ELFMAG) return {};  // ldd takes milliseconds to say so
  std::string script = "ldd " + shell_word(program) + " 2>/dev/null";
  if (const auto path = given.find("LD_LIBRARY_PATH"); path != given.end()) {
    script = fmt::format("LD_LIBRARY_PATH={} {}", shell_word(path->second), script);
  }
  Words files;
  for (const std::string& line : split(output_of(script), '\n')) {  // NAME => FILE (ADDRESS)
    const size_t file = line.find('/');
    if (file != std::string::npos) files.push_back(line.substr(file, line.rfind(" (") - file));
  }
  return files;
}

std::optional<std::string> mpi_library_of(const std::string& program, const Variables& given) {
  return mpi_library_among(libraries_of(program, given));
}

MpiLibrary find_mpi_library(const Words& command) {
  const Variables given = launcher_variables(command);
  for (const std::string& word : command) {
    if (word == "mpirun" || word == "mpiexec") continue;  // spares a run of ldd
    const std::string program = find_rank_program(word);
    if (!is_program(program)) continue;
    const Words files = libraries_of(program, given);
    const auto file = mpi_library_among(files);
    if (!file) continue;
    MpiLibrary library = examine(*file, word);
    if (first_named(files, {"liboshmem.so"})) library.open_shmem = word;
    return library;
  }
  const std::string ompi_info = ompi_info_for(command);
  const auto file = mpi_library_of(ompi_info, given);
  MpiLibrary guess = file ? examine(*file, ompi_info) : MpiLibrary{};
  guess.ompi_info = ompi_info;
  if (!command.empty() && first_named({command.front()}, {"oshrun", "shmemrun"}))
    guess.open_shmem = command.front();
  return guess;
}

}  // namespace sluice::tools
