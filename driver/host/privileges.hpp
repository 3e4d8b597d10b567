#pragma once

#include <linux/capability.h>

#include <cstddef>
#include <string_view>

namespace sluice {

inline constexpr int kCapBpf = 39;  // newer than the headers of some systems that have it

bool has_capability(int capability);

// Throws Error unless this process may lock so much memory for the user that is named, such as "xdp:eth1".
void require_locked_memory(size_t bytes, std::string_view user);

}  // namespace sluice
