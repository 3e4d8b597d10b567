#include "mpi_adapter/open_mpi/repairs/modex.hpp"

#include <array>

#include "mpi_adapter/open_mpi/component/modex_padding.h"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {

void pad_modex(const LoadedMpi& mpi) {
  if (mpi.family() != LoadedMpi::Family::kOpenMpi || !is_version_5(mpi)) return;
  // From PMIx's standard ABI, so that the repair needs none of its headers.
  constexpr uint8_t kGlobalScope = 3;
  constexpr uint16_t kBool = 1;
  struct Value {
    uint16_t type;
    std::array<uint64_t, 3> data;
  };
  const auto put = reinterpret_cast<int (*)(uint8_t, const char*, Value*)>(mpi.find("PMIx_Put"));
  Value nothing{.type = kBool};
  if (put != nullptr) put(kGlobalScope, "sluice.padding." SLUICE_MODEX_PADDING, &nothing);
}

}  // namespace sluice::open_mpi
