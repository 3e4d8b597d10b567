#pragma once

#include <malloc.h>

#include <cstddef>

namespace sluice {

#ifdef __SANITIZE_ADDRESS__
extern "C" size_t __sanitizer_get_current_allocated_bytes();  // NOLINT
inline size_t heap_in_use() { return __sanitizer_get_current_allocated_bytes(); }
#elif __GLIBC_PREREQ(2, 33)
inline size_t heap_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }
#else
inline size_t heap_in_use() { return static_cast<unsigned>(mallinfo().uordblks + mallinfo().hblkhd); }
#endif

}  // namespace sluice
