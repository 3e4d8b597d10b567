#pragma once

// How to tell Open MPI from other MPI libraries.
namespace sluice::open_mpi {

inline constexpr const char* kExportedSymbol = "mca_pml";
// For a build with libfabric that is linked into the program.
inline constexpr const char* kEmbeddedText = "help-mtl-ofi.txt";

}  // namespace sluice::open_mpi
