#pragma once

// - A blocking send of mtl/ofi drives nothing but messages, so nonblocking collectives and windows stand
//   still while it waits.
// - pml/cm wakes the thread that waits for a send before it is done with the request. If that thread restarts
//   it too soon, it sends the wrong bytes.
// - A buffered send is completed both by its caller and by the thread that polls. If they do so at once, the
//   second one crashes.

#include "mpi_adapter/loaded_mpi.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {

// Throws Error.
void repair_sends(const LoadedMpi& mpi, Mtl& mtl);

}  // namespace sluice::open_mpi
