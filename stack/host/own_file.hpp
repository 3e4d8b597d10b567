#pragma once

#include <filesystem>

#include "base/ip/socket_address.hpp"

namespace sluice {

// A name that no other endpoint has, on any host that shares the folder, which it makes. Empty if there is no
// folder, or no room for it, which is reported. Throws Error.
std::filesystem::path own_file(const std::string& folder, SocketAddress local, std::string_view extension);

}  // namespace sluice
