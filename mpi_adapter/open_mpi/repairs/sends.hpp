#pragma once

#include "mpi_adapter/loaded_mpi.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {

// A blocking send of mtl/ofi drives nothing but messages, so nonblocking collectives and windows stand still
// while it waits. A restarted MPI_Bsend_init sends too much if its last message is still on the way, and
// before 5.0.11 stale bytes in any case. Throws Error.
void repair_sends(const LoadedMpi& mpi, Mtl& mtl, Pml& pml);

}  // namespace sluice::open_mpi
