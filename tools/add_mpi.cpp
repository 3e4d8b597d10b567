// `sluice add-mpi MPICC` builds the component for another Open MPI than the one that Sluice was built with.

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/process.hpp"
#include "tools/run/component.hpp"
#include "tools/run/launcher/open_mpi.hpp"
#include "tools/run/mpi_library.hpp"

namespace sluice::tools {
namespace {

namespace fs = std::filesystem;

// Open MPI's headers include those of libraries that it was built with, which may each have their own prefix.
std::string headers_of_parts(const std::string& wrapper) {
  std::string options;
  for (const fs::path file : libraries_of(ompi_info_for({find_rank_program(wrapper)}))) {
    const std::string name = file.filename();
    if (name.starts_with("libpmix.") || name.starts_with("libhwloc.") || name.starts_with("libevent"))
      options += " -isystem " + shell_word((fs::canonical(file).parent_path() / "../include").native());
  }
  return options;
}

// Removed at the end, unless it has been renamed.
struct ScratchFolder {
  explicit ScratchFolder(fs::path name) : path(std::move(name)) {
    std::error_code error;
    fs::create_directory(path, error);
    if (error) {
      throw Error("cannot write to {}: {}; run this as the user who installed Sluice",
                  in_quotes(path.parent_path().native()), error.message());
    }
  }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  fs::path path;
};

void compile(const std::string& wrapper, const fs::path& headers, const fs::path& component) {
  const fs::path prefix = install_prefix();
  output_of(
      fmt::format("{} -shared -fPIC -O2 -flto -fvisibility=hidden {} -DSLUICE_VERSION='\"{}\"' -I{} "
                  "$CPPFLAGS {} {}/*.c -o {} "
                  "-L{} -lsluice-open-mpi -ldl -Wl,-rpath,'$ORIGIN/../../..' >&2",
                  shell_word(wrapper), OPEN_MPI_ATOMICS, SLUICE_VERSION, shell_word(headers.native()),
                  headers_of_parts(wrapper), shell_word((prefix / "share/sluice/component").native()),
                  shell_word(component.native()), shell_word((prefix / "lib").native())));
  if (!fs::exists(component))
    throw Error("the component did not compile; if a header is missing, add its folder to CPPFLAGS with -I");
}

int add_mpi(const Arguments& arguments) {
  if (arguments.operands.size() != 1) throw Error("name one compiler, as in `sluice add-mpi mpicc`");
  const std::string& wrapper = arguments.operands.front();
  const fs::path headers = internal_headers(wrapper);
  if (headers.empty()) {
    throw Error(
        "the Open MPI of {} lacks its internal headers, so its jobs go through libfabric; for the component, "
        "configure it with --with-devel-headers",
        in_quotes(wrapper));
  }
  const ScratchFolder scratch(components_folder() / fmt::format(".new-{}", getpid()));
  const fs::path component = scratch.path / kComponentFile;
  compile(wrapper, headers, component);
  // Open MPI finds a component by its file's name, and one file holds both.
  fs::create_symlink(kComponentFile, scratch.path / "mca_btl_sluice.so");
  // Whoever can use the installation can use this, whatever our umask.
  for (const fs::path& each : {scratch.path, component})
    fs::permissions(each, fs::status(components_folder()).permissions());

  const std::string library = mpi_library_of(component).value_or("");
  if (!fits(component, library)) {
    throw Error("the component does not fit the library that it loads, {}; load the environment of {} first",
                in_quotes(library), in_quotes(wrapper));
  }
  const fs::path folder = components_folder() / fmt::format("{:016x}", std::hash<std::string>{}(library));
  fs::remove_all(folder);
  fs::rename(scratch.path, folder);
  fmt::print("Jobs of {} now use {}. Every host needs that folder.\n", as_text(library),
             as_text((components_folder() / find_component(library)).native()));
  return 0;
}

}  // namespace

Command add_mpi_command() {
  return {.name = "add-mpi",
          .summary = "Build Sluice's component for another Open MPI of this site",
          .operands = "The mpicc of that Open MPI",
          .main = add_mpi};
}

}  // namespace sluice::tools
