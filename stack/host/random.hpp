#pragma once

#include "base/bytes.hpp"

namespace sluice {

// Fit for secrets. Throws Error.
void fill_random(MutableBytes bytes);

}  // namespace sluice
