#pragma once

#include "mpi_adapter/loaded_mpi.hpp"

namespace sluice::open_mpi {

// Makes each start of an MPI_Bsend_init an MPI_Bsend. Open MPI's own restart sends stale bytes before 5.0.11,
// on pml/ob1 once the message is over the eager limit, which is far lower on btl/ofi than on TCP. On pml/cm
// it also sends too many if the last message is still on its way.
// The persistent sends of eager_sends.hpp start in a like way.
//
// For Open MPI 4.1 and 5.0, once the pml is chosen. Throws Error.
void repair_buffered_sends(const LoadedMpi& mpi, bool has_raised_eager_limit = false);

}  // namespace sluice::open_mpi
