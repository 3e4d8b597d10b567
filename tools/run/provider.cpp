#include "tools/run/provider.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "stack/settings/settings.hpp"
#include "tools/process.hpp"

namespace sluice::tools {

std::filesystem::path provider_file() {
  auto file = install_prefix() / "lib/libfabric/libsluice-fi.so";
  if (access(file.c_str(), R_OK) != 0) {
    const std::string cause = error_text();
    throw Error("cannot read the provider {}: {}; install Sluice whole, with bin and lib side by side",
                in_quotes(file.native()), cause);
  }
  return file;
}

std::string provider_search_path() {
  const std::string ours = provider_file().parent_path();
  if (ours.find(':') != std::string::npos) {
    throw Error("libfabric cannot search {}, as it has a colon in it; move Sluice to another folder",
                in_quotes(ours));
  }
  std::string path = ours;
  for (const std::string& folder : split(environment_value("FI_PROVIDER_PATH"), ':')) {
    if (folder != ours) path.append(":").append(folder);
  }
  return path;
}

// Open MPI would pass over the component, and say only that it has no pml.
void check_engine_loads() {
  if (dlopen((install_prefix() / "lib/libsluice-open-mpi.so").c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr)
    return;
  throw Error("cannot load the component's library: {}; install Sluice and the libraries it needs here",
              in_quotes(dlerror()));
}

// libfabric passes over a provider that it cannot load without a word, and Open MPI then blames its pml.
void check_provider_loads() {
  if (dlopen(provider_file().c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr) return;
  const std::string_view cause = dlerror();
  // The MPI library may bring a libfabric of its own, which only the rank itself can see.
  if (cause.find("libfabric.so") != std::string_view::npos) return;
  throw Error("cannot load the provider: {}; install Sluice and the libraries it needs here",
              in_quotes(cause));
}

}  // namespace sluice::tools
