#pragma once

#include "mpi_adapter/loaded_mpi.hpp"

namespace sluice::open_mpi {

// MPIX_Comm_revoke leaves it to the pml to mark the communicator, also without ULFM, and pml/cm does not.
// Throws Error.
void repair_revoke(const LoadedMpi& mpi);

}  // namespace sluice::open_mpi
