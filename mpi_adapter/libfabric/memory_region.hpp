#pragma once

#include <rdma/fi_domain.h>

namespace sluice::ofi {

// What a caller must accept to get RMA or atomics. Only a key that we draw cannot be guessed, and only a
// region of allocated memory has bounds worth checking: MPICH would register the whole address space.
inline constexpr int kMemoryMode = FI_MR_PROV_KEY | FI_MR_ALLOCATED | FI_MR_VIRT_ADDR;

// They follow kMemoryMode in every domain, as Open MPI 5 opens one for messages and shares it for windows.
fi_ops_mr* memory_operations();

}  // namespace sluice::ofi
