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

}  // namespace sluice::tools
