#pragma once

#include <rdma/fabric.h>

#include <unordered_map>

#include "stack/endpoint/endpoint.hpp"

namespace sluice::ofi {

// Makes up for two faults of Open MPI 4's mtl/ofi. Other callers get libfabric's rules unchanged.
class OpenMpi4 {
 public:
  // `code` is an address in the library that opens the endpoint.
  static bool is_caller(const void* code, const fi_info& info);

  // On FI_ETRUNC it leaves the count unset, gives a wrong tag, unpacks nothing and lets an MPI_Ssend wait
  // for ever. It gets all that right, MPI_ERR_TRUNCATE too, for a success that is longer than the buffer.
  // MPI_Mrecv does not compare lengths, so a claimed message needs the error.
  static bool wants_truncation_as_success(uint64_t flags) { return (flags & FI_CLAIM) == 0; }

  // MPI_Mrecv never acknowledges an MPI_Ssend, so we do: note each claim, and answer when its receive starts.
  void note_claim(void* context, const MessageInfo& message);
  // False if the endpoint has no room for the answer yet.
  bool acknowledge_claim(void* context, sluice::Endpoint& endpoint);

 private:
  std::unordered_map<void*, Send> owed_;
};

}  // namespace sluice::ofi
