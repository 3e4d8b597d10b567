#pragma once

#include "mpi_adapter/loaded_mpi.hpp"

namespace sluice::open_mpi {

// btl/ofi sleeps for a second as it closes, for the sake of another provider. If it is the caller, it will
// not.
void skip_sleep_at_close(const LoadedMpi& mpi);

// Before 5.0.9 nothing starts btl/ofi under pml/cm, so there are no windows between hosts. Call this once
// mtl/ofi's endpoint is open, with no lock held: btl/ofi opens its own within it. Throws Error.
void start_btls(const LoadedMpi& mpi);

// For the first peer of an endpoint on which btl/ofi carries messages. Throws Error.
void repair_ob1(const LoadedMpi& mpi);

}  // namespace sluice::open_mpi
