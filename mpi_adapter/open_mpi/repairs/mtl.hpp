#pragma once

#include <rdma/fabric.h>

#include <unordered_map>

#include "mpi_adapter/loaded_mpi.hpp"
#include "stack/endpoint/endpoint.hpp"

namespace sluice::ofi {

// Makes up for faults of mtl/ofi in Open MPI 4 and 5. Other callers get libfabric's rules unchanged.
class OpenMpi {
 public:
  static bool is_caller(const LoadedMpi& mpi, const fi_info& info);

  ~OpenMpi();

  // Its first insertion into an address vector comes once the pml is chosen, and before any message.
  static void note_peers_added();

  // On FI_ETRUNC version 4 leaves the count unset, gives a wrong tag, unpacks nothing and lets an MPI_Ssend
  // wait for ever. It gets all that right, MPI_ERR_TRUNCATE too, for a success that is longer than the
  // buffer. MPI_Mrecv does not compare lengths, so a claimed message needs the error. Version 5 exits on such
  // a success.
  static bool wants_truncation_as_success(uint64_t flags);

  // Version 4's MPI_Mrecv never acknowledges an MPI_Ssend, so we do: note each claim, and answer when its
  // receive starts. See also open_mpi_pml.hpp.
  void note_claim(void* context, const MessageInfo& message);
  // False if the endpoint has no room for the answer yet.
  bool acknowledge_claim(void* context, sluice::Endpoint& endpoint);

 private:
  std::unordered_map<void*, MessageInfo> claims_;
};

}  // namespace sluice::ofi
