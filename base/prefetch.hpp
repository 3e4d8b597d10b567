#pragma once

#include "base/bytes.hpp"

// These ask for memory early, so that it arrives while other work is done. They change nothing.
namespace sluice {

inline constexpr size_t kCacheLine = 64;

inline void prefetch_to_read(Bytes bytes) {
  for (size_t at = 0; at < bytes.size(); at += kCacheLine) __builtin_prefetch(&bytes[at]);
}

inline void prefetch_to_write(MutableBytes bytes) {
  for (size_t at = 0; at < bytes.size(); at += kCacheLine) __builtin_prefetch(&bytes[at], 1);
}

}  // namespace sluice
