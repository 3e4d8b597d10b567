#pragma once

#include <cstdint>

namespace sluice {

// The offsets from `begin` up to, but without, `end`.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  friend bool operator==(const Range&, const Range&) = default;
};

}  // namespace sluice
