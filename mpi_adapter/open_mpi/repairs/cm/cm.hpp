#pragma once

// All that the provider knows of pml/cm on mtl/ofi, whose faults docs/design/open-mpi-repairs.md lists.

#include <rdma/fabric.h>

#include "mpi_adapter/loaded_mpi.hpp"
#include "mpi_adapter/open_mpi/repairs/cm/acknowledgements.hpp"
#include "sluice/types.hpp"

namespace sluice::open_mpi {

// Whether it is mtl/ofi that opens this endpoint.
bool is_mtl(const LoadedMpi& mpi, const fi_info& info);

// The repairs for one endpoint of mtl/ofi. Hold the domain's lock for every call.
class CmRepairs {
 public:
  // Throws Error unless `sluice run` has proved them on this very library.
  explicit CmRepairs(const LoadedMpi& mpi);

  // For each new peer. The first comes once Open MPI has filled its tables, and before any message.
  // Throws Error.
  void note_peer();

  // Every tagged send, receive and completion passes through these.
  Acknowledgements& acknowledgements() { return acknowledgements_; }

  // Before the receive of a claimed message. Throws Error.
  static void prepare_claimed(void* context, MutableBytes buffer);

  // For a receive that has taken an empty message.
  void note_empty(const Completion& completion);

  // For a receive that has failed. Returns the status to report in its place.
  static Status settle(const Completion& completion, bool is_claimed);

 private:
  const LoadedMpi& mpi_;
  Acknowledgements acknowledgements_;
  bool installed_ = false;
};

}  // namespace sluice::open_mpi
