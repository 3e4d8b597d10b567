#pragma once

#include "base/bytes.hpp"

namespace sluice {

// Copies at most a packet's worth, and gives zeros if `from` is no longer mapped. It makes system calls.
void guarded_copy(std::byte* to, Bytes from);

}  // namespace sluice
