#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <memory>
#include <optional>
#include <unordered_map>

#include "mpi_adapter/libfabric/address_vector.hpp"
#include "mpi_adapter/libfabric/completion/completion_queue.hpp"
#include "mpi_adapter/libfabric/completion/counter.hpp"
#include "mpi_adapter/libfabric/domain.hpp"
#include "mpi_adapter/open_mpi/repairs/cm/cm.hpp"
#include "mpi_adapter/open_mpi/repairs/ob1/losses.hpp"
#include "stack/endpoint/endpoint.hpp"

namespace sluice::ofi {

// A sluice::Endpoint as libfabric sees it. Its set-up is in endpoint.cpp, its transfers in tagged.cpp,
// untagged.cpp and rma.cpp, and their ends in completions.cpp.
class Endpoint final : public fid_ep, public Closable {
 public:
  using Handle = fid_ep;

  // Throws Error.
  Endpoint(Domain& domain, const fi_info& info, void* context);
  ~Endpoint();

  const wire::AddressBytes& address() const { return stack_.address(); }
  // For the calls that take no flags.
  uint64_t send_flags() const { return sending_.default_flags; }
  uint64_t receive_flags() const { return receiving_.default_flags; }
  // With FI_COMPLETION, unless the queue was bound as selective.
  uint64_t access_flags(uint64_t flags) const { return flags | sending_.forced_flags; }
  // A multi-receive buffer is released once less than this is left of it.
  std::atomic<size_t>& least_room() { return least_room_; }

  // Each of these takes the domain's lock, and returns 0 or a negative libfabric error.
  int bind(AddressVector& vector);
  int bind(CompletionQueue& queue, uint64_t flags);
  int bind(Counter& counter, uint64_t flags);
  int enable();
  ssize_t inject(Bytes payload, fi_addr_t to, const Envelope& envelope);
  ssize_t send(Bytes payload, fi_addr_t to, const Envelope& envelope, void* context, uint64_t flags);
  ssize_t receive(MutableBytes buffer, fi_addr_t from, uint64_t tag, uint64_t ignore, void* context,
                  uint64_t flags);
  ssize_t peek(const fi_msg_tagged& message, uint64_t flags);
  ssize_t receive_claimed(MutableBytes buffer, void* context, uint64_t flags);
  ssize_t receive_untagged(MutableBytes buffer, fi_addr_t from, void* context, uint64_t flags);
  ssize_t access(Access access, fi_addr_t target);
  ssize_t cancel(void* context);

  // The stack's completions, under the domain's lock.
  void on_sent(const Completion& completion);
  void on_received(const Completion& completion);
  void on_accessed(const Completion& completion);
  void on_signalled(const Completion& completion);

 private:
  struct Direction {
    uint64_t default_flags = 0;
    uint64_t forced_flags = 0;  // FI_COMPLETION, unless the queue was bound as selective
    CompletionQueue* queue = nullptr;
    std::optional<Use> queue_use;
  };

  // The counter of one kind of operation, if any is bound.
  struct CounterBinding {
    void count(Status status) const {
      if (counter != nullptr) counter->count(status);
    }
    Counter* counter = nullptr;
    std::optional<Use> counter_use;
  };

  // Stands in for the buffer and the context of a send with FI_INJECT.
  struct Copy {
    void* context = nullptr;
    std::vector<std::byte> payload;
  };

  Envelope to_send(const Envelope& envelope) const {
    return repairs_ ? open_mpi::Acknowledgements::envelope_to_send(envelope) : envelope;
  }
  Status send_copy(Send send);
  // The error of an operation on that peer.
  int error_towards(PeerId peer, Status status);
  void report_closed(PeerId peer);
  void on_unusual_receive(const Completion& completion);
  CompletionQueue::Entry entry_for(const Completion& completion) const;

  // These give nothing if the endpoint is not enabled or the address is unknown.
  std::optional<PeerId> destination(fi_addr_t to) const;
  std::optional<PeerId> source(fi_addr_t from) const;
  int refuse_address() const;

  Domain& domain_;
  Use domain_use_{domain_};
  Direction sending_;
  Direction receiving_;
  CounterBinding sends_;
  CounterBinding receives_;
  CounterBinding reads_;
  CounterBinding writes_;
  std::unordered_map<void*, std::unique_ptr<Copy>> copies_;
  std::unordered_map<MultiRecv*, std::unique_ptr<MultiRecv>> shared_buffers_;
  std::atomic<size_t> least_room_ = kEagerLimit;
  AddressVector* vector_ = nullptr;
  std::optional<Use> vector_use_;
  bool enabled_ = false;
  bool directed_;
  bool told_of_closed_ = false;
  uint64_t ignored_send_flags_;
  // A message to a lost peer then counts as sent.
  const bool hides_losses_ = open_mpi::reports_failures(domain_.mpi());
  std::optional<open_mpi::CmRepairs> repairs_;
  SharedStack::Role role_;
  size_t open_accesses_ = 0;
  std::shared_ptr<SharedStack> shared_stack_;
  sluice::Endpoint& stack_ = shared_stack_->stack();
  PeerMap peers_{stack_};
  std::optional<open_mpi::LossMonitor> loss_monitor_;
};

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** result, void* context);

fi_ops_tagged* tagged_operations();
fi_ops_msg* untagged_operations();
fi_ops_rma* rma_operations();

}  // namespace sluice::ofi
