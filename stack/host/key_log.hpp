#pragma once

#include <functional>
#include <string>

#include "stack/security/link_secrets.hpp"

namespace sluice {

// Gives a function that appends to the key log, which all ranks share; an empty one for an empty path.
// Throws Error if the file is unfit for secrets.
std::function<void(const security::LinkSecrets&)> open_key_log(const std::string& path);

}  // namespace sluice
