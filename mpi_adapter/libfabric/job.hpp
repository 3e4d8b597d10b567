#pragma once

#include <string>

#include "mpi_adapter/loaded_mpi.hpp"

namespace sluice::ofi {

// A text that the ranks of this process's MPI_COMM_WORLD share with nobody else. Empty if the launcher does
// not tell.
std::string describe_job(const LoadedMpi& mpi);

}  // namespace sluice::ofi
