#pragma once

#include "base/error.hpp"

// What must hold between any two calls into the protocol core. A layer states that in its invariants.cpp.
// The simulator checks it after every step, and sanitizer builds at every poll. Other builds never do.
#define SLUICE_INVARIANT(condition) sluice::require_invariant(condition, #condition, __FILE__, __LINE__)

namespace sluice {

#ifdef SLUICE_CHECK_INVARIANTS
inline constexpr bool kChecksInvariantsInPolls = true;
#else
inline constexpr bool kChecksInvariantsInPolls = false;
#endif

inline void require_invariant(bool holds, const char* condition, const char* file, int line) {
  if (!holds) throw Error("{}:{}: broken invariant: {}", file, line, condition);
}

}  // namespace sluice
