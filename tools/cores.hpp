#pragma once

#include <string_view>
#include <vector>

namespace sluice::tools {

// Throws Error.
unsigned parse_core(std::string_view text);

// For this thread and those that it starts. Throws Error.
void move_to_core(unsigned core);

// Those that this thread may run on.
std::vector<unsigned> allowed_cores();

}  // namespace sluice::tools
