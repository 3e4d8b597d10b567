#include "mpi_adapter/open_mpi/repairs/ob1/losses.hpp"

#include <cstdlib>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {
namespace {

// A look counts as this much waiting however late it comes, so a rank that computes uses up none of the
// timeout.
constexpr Duration kLookInterval = 50ms;

}  // namespace

bool reports_failures(const LoadedMpi& mpi) {
  const auto* enabled = static_cast<const bool*>(mpi.find("ompi_ftmpi_enabled"));
  return enabled != nullptr && *enabled;
}

// An ompi_proc_t is an opal_proc_t and then the flag proc_active.
LossMonitor::LossMonitor(const LoadedMpi& mpi, const fid_ep& handle, const sluice::Endpoint& stack,
                         std::function<bool(PeerId)> is_inserted, Duration timeout)
    : handle_(handle), stack_(stack), is_inserted_(std::move(is_inserted)), timeout_(timeout) {
  const Class* process_class = nullptr;
  mpi.need(process_class, "opal_proc_t_class");
  active_flag_offset_ = process_class->size;
  mpi.need(abort_, "ompi_mpi_abort");
}

// libfabric is never told whose an address is. But btl/ofi keeps the index between a pointer to our endpoint
// and one to the peer's process.
void LossMonitor::note_peer(PeerId peer, const fi_addr_t& index) {
  const auto* place = reinterpret_cast<const std::byte*>(&index);
  const bool from_btl = load<const void*>(place - sizeof(void*)) == &handle_;
  peers_[peer] = {from_btl ? load<const std::byte*>(place + sizeof(index)) : nullptr};
}

bool LossMonitor::settle() {
  const auto now = steady_now();
  if (now < next_look_) return false;
  next_look_ = now + kLookInterval;
  bool settled = true;
  for (auto& [id, peer] : peers_) {
    // Open MPI removes a peer's address before it frees the process.
    if (!is_inserted_(id)) continue;
    if (stack_.state_of(id) != Status::kPeerLost || has_failed(peer)) continue;
    if (peer.waited >= timeout_) end_job(id);
    peer.waited += kLookInterval;
    settled = false;
  }
  return settled;
}

bool LossMonitor::has_failed(const Peer& peer) const {
  return peer.process != nullptr && !load<bool>(peer.process + active_flag_offset_);
}

void LossMonitor::end_job(PeerId peer) const {
  report(
      fmt::format("ending the job: peer {} is lost, but Open MPI has not reported it dead, so ULFM cannot "
                  "recover; check the network between the hosts, or raise --peer-timeout",
                  stack_.name_of(peer)));
  abort_(nullptr, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);  // it returns if another thread is aborting already
}

}  // namespace sluice::open_mpi
