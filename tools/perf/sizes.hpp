#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace sluice::tools::perf {

// "0,8,1k", where an item may be a sweep: "3:16" is 3, 4, 8 and 16. Throws Error.
std::vector<uint64_t> parse_sizes(std::string_view text);

}  // namespace sluice::tools::perf
