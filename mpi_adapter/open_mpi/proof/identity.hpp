#pragma once

#include <filesystem>
#include <string>

namespace sluice::open_mpi {

// Holds the identity of the library on which check_repairs.c has passed. Open MPI's launchers forward it.
inline constexpr const char* kProofVariable = "OMPI_MCA_sluice_repairs_checked_on";

// Names the contents of a libmpi, of its pml/cm, mtl/ofi, pml/ob1 and btl/ofi where those are files, and
// this release of Sluice. It is the same on every host that has the same bytes.
std::string identity_of(const std::filesystem::path& library);

}  // namespace sluice::open_mpi
