#pragma once

#include <rdma/fabric.h>

namespace sluice::ofi {

inline constexpr const char* kProviderName = "sluice";

// Answers fi_getinfo: one entry if Sluice can give all that the hints ask for, else -FI_ENODATA.
int get_info(uint32_t version, const char* node, const char* service, uint64_t flags, const fi_info* hints,
             fi_info** result);

}  // namespace sluice::ofi
