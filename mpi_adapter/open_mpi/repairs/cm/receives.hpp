#pragma once

// Repairs on the request that a receive's context points into. They change its callbacks, so the work is done
// when Open MPI reads the completion, and with Open MPI's own convertor.

#include "mpi_adapter/loaded_mpi.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"
#include "sluice/types.hpp"

namespace sluice::open_mpi {

// Call it first. Throws Error.
void load_unpacker(const LoadedMpi& mpi);

// Whether the request agrees with the buffer that came with it.
bool receives_into(const MtlRequest& request, MutableBytes buffer);

// mtl/ofi leaks the staging buffer of a receive that ends with nothing to unpack.
void free_staging(MtlRequest& request);

// On FI_ETRUNC mtl/ofi gives the wrong tag and count, unpacks nothing and leaves an MPI_Ssend waiting. It
// gets all that right for a success that is longer than the buffer, but then exits. After this call it does
// not.
void accept_longer_message(MtlRequest& request);

// mtl/ofi never unpacks a matched message, nor compares its length with the buffer's. MPI_Cancel reads fields
// that it has not set.
void repair_matched_receive(MtlRequest& request);

}  // namespace sluice::open_mpi
