#pragma once

#include "base/time.hpp"

namespace sluice::tools::perf {

inline Time now() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace sluice::tools::perf
