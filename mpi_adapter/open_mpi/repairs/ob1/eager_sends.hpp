#pragma once

#include "mpi_adapter/loaded_mpi.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {

// On TCP a standard send of up to 64 KiB completes without its receive, and on btl/ofi only one of 4 KiB.
// This makes pml/ob1 send the sizes between from a copy. For Open MPI 4.1 and 5.0, once the pml is chosen.
// False under ULFM, or if it does not know the library. Throws Error.
bool raise_eager_limit(const LoadedMpi& mpi);

// Whether a send is one of those.
bool is_sent_from_copy(size_t count, const Datatype* type, int tag, SendMode mode);

// For each start of such a send that is persistent. It blocks only if there is no room for the copy.
int start_from_copy(const void* buffer, size_t count, Datatype* type, int rank, int tag, SendMode mode,
                    Object* communicator);

}  // namespace sluice::open_mpi
