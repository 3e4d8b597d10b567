#pragma once

#include <filesystem>
#include <string>

namespace sluice::tools {

// The provider that was installed with this program. Throws Error if it is missing.
std::filesystem::path provider_file();

// FI_PROVIDER_PATH as it is now, with our provider's folder first. Throws Error.
std::string provider_search_path();

// Throws Error if the provider cannot be loaded on this host.
void check_provider_loads();
// The same for the library behind the Open MPI component. Loading libfabric can take a fifth of a second.
void check_engine_loads();

}  // namespace sluice::tools
