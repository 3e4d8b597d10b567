#pragma once

#include <rdma/fi_endpoint.h>

#include <functional>
#include <map>

#include "base/time.hpp"
#include "mpi_adapter/loaded_mpi.hpp"
#include "stack/endpoint/endpoint.hpp"

namespace sluice::open_mpi {

// Whether this process runs Open MPI with ULFM on. Its runtime then tells the survivors of a dead rank, while
// a message that fails makes btl/ofi abort them, as it cannot say whose that message was.
bool reports_failures(const LoadedMpi& mpi);

// The runtime reports no rank that lives behind a cut network, so a hidden loss could be waited on for ever.
// This ends the job unless Open MPI comes to count each lost peer as failed. Telling Open MPI so ourselves
// would let both sides of the cut shrink, and go on as if each were the job.
//
// Hold the domain's lock for every call.
class LossMonitor {
 public:
  // `is_inserted` tells whether the address vector still holds a peer. Throws Error.
  LossMonitor(const LoadedMpi& mpi, const fid_ep& handle, const sluice::Endpoint& stack,
              std::function<bool(PeerId)> is_inserted, Duration timeout);

  // `index` is the very variable that the caller of fi_av_insert had filled.
  void note_peer(PeerId peer, const fi_addr_t& index);

  // True once Open MPI knows of every loss. Call it only from the application's polls: Open MPI does not
  // hear its runtime at other times.
  bool settle();

 private:
  struct Peer {
    const std::byte* process = nullptr;  // its ompi_proc_t, if known
    Duration waited{};
  };

  bool has_failed(const Peer& peer) const;
  [[noreturn]] void end_job(PeerId peer) const;

  const fid_ep& handle_;
  const sluice::Endpoint& stack_;
  std::function<bool(PeerId)> is_inserted_;
  Duration timeout_;
  size_t active_flag_offset_ = 0;
  int (*abort_)(void* group, int status) = nullptr;
  std::map<PeerId, Peer> peers_;
  Time next_look_{};
};

}  // namespace sluice::open_mpi
