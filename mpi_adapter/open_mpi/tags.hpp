#pragma once

#include "stack/stats/tags.hpp"

namespace sluice::open_mpi {

// Both pml/sluice and mtl/ofi put MPI's tag in the low 32 bits. Collective calls use the negative ones.
inline MpiTag tag_in_low_half(uint64_t bits, uint64_t ignore) {
  const auto tag = static_cast<int32_t>(bits);
  return {.tag = (ignore & 1) != 0 ? std::nullopt : std::optional(tag), .is_collective = tag < 0};
}

}  // namespace sluice::open_mpi
