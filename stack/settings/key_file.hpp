#pragma once

#include <string>

namespace sluice {

// The secret in a key file, without blank space around it. Throws Error if the file is unfit.
std::string read_key_file(const std::string& path);

}  // namespace sluice
