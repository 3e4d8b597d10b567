// `sluice rank -- PROGRAM...` is what mpirun starts in the place of each rank; see open_mpi.hpp.

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/endpoint/settings.hpp"
#include "tools/open_mpi.hpp"
#include "tools/transport_choice.hpp"

namespace sluice::tools {
namespace {

// libfabric passes over a provider that it cannot load without a word, and Open MPI then blames its pml.
void check_provider_loads() {
  if (dlopen(provider_file().c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr) return;
  const std::string_view cause = dlerror();
  // The MPI library may bring a libfabric of its own, which only the rank itself can see.
  if (cause.find("libfabric.so") != std::string_view::npos) return;
  throw Error("cannot load the provider: {}; install Sluice and the libraries it needs here",
              in_quotes(cause));
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

int start_rank(const Arguments& arguments) {
  try {
    set_variables(forwarded_variables());
    set_variables({{"FI_PROVIDER_PATH", provider_search_path()}});
    check_choice_arrived();
    settings_from_environment();
    check_provider_loads();
  } catch (const Error& error) {
    throw Error("on {}: {}", host_name(), error.what());
  }
  Words command = site_agent();
  command.insert(command.end(), arguments.command.begin(), arguments.command.end());
  return execute(find_rank_program(command.front()), command);
}

}  // namespace

Command rank_command() { return {.name = "rank", .takes_command = true, .main = start_rank}; }

}  // namespace sluice::tools
