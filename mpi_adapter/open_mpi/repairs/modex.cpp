#include "mpi_adapter/open_mpi/repairs/modex.hpp"

#include <pmix_common.h>

#include "mpi_adapter/open_mpi/component/modex_padding.h"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {

void pad_modex(const LoadedMpi& mpi) {
  if (mpi.family() != LoadedMpi::Family::kOpenMpi || !is_version_5(mpi)) return;
  const auto put =
      reinterpret_cast<pmix_status_t (*)(pmix_scope_t, const char*, pmix_value_t*)>(mpi.find("PMIx_Put"));
  pmix_value_t nothing{.type = PMIX_BOOL};
  if (put != nullptr) put(PMIX_GLOBAL, "sluice.padding." SLUICE_MODEX_PADDING, &nothing);
}

}  // namespace sluice::open_mpi
