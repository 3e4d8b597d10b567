#pragma once

#include <malloc.h>

#include <cstddef>

namespace sluice {

#ifdef __SANITIZE_ADDRESS__
extern "C" size_t __sanitizer_get_current_allocated_bytes();  // NOLINT
inline size_t heap_in_use() { return __sanitizer_get_current_allocated_bytes(); }
#else
inline size_t heap_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }
#endif

}  // namespace sluice
