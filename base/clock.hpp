#pragma once

#include "base/time.hpp"

namespace sluice {

// Apart from time.hpp, since the protocol core must not read a clock.
inline Time steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace sluice
