#pragma once

// Two faults of Open MPI's mtl/ofi give wrong data and no error. The provider sees neither the program's
// buffer nor its datatype, so it takes the place of the entries in Open MPI's pml table that do.
// - Versions 4 and 5 take a matched message for a datatype with gaps into a spare buffer, and never unpack
// it.
// - Version 4 starts a persistent send at the buffer's address, even if the datatype's bytes start elsewhere.

#include <cstddef>

namespace sluice::ofi {

// The major version of Open MPI, if `code` is in its library or a component linked with that. Otherwise 0.
int open_mpi_version(const void* code);

// Call it once the pml is chosen. Later calls do nothing. Throws Error.
void repair_pml(const void* code, int major_version);

// The size of the message whose matched receive this thread is starting.
void note_matched_size(size_t size);

}  // namespace sluice::ofi
