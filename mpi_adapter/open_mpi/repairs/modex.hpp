#pragma once

#include "mpi_adapter/loaded_mpi.hpp"

namespace sluice::open_mpi {

// Under Open MPI 5, publishes padding ahead of the endpoint's address; see component/modex_padding.h.
void pad_modex(const LoadedMpi& mpi);

}  // namespace sluice::open_mpi
