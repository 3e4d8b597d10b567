#pragma once

#include "mpi_adapter/loaded_mpi.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {

// mtl/ofi leaks every MPI_Message, and lets its communicator be freed under it. Throws Error.
void repair_matched_probes(const LoadedMpi& mpi, Mtl& mtl);

}  // namespace sluice::open_mpi
