#pragma once

#include "mpi_adapter/loaded_mpi.hpp"

namespace sluice::open_mpi {

// btl/ofi sleeps for a second as it closes, for the sake of another provider. If it is the caller, it will
// not.
void skip_sleep_at_close(const LoadedMpi& mpi);

}  // namespace sluice::open_mpi
