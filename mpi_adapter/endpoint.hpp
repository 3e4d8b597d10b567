#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <optional>

#include "mpi_adapter/address_vector.hpp"
#include "mpi_adapter/completion_queue.hpp"
#include "mpi_adapter/domain.hpp"
#include "mpi_adapter/open_mpi.hpp"
#include "stack/endpoint/endpoint.hpp"

namespace sluice::ofi {

// A sluice::Endpoint as libfabric sees it. Its set-up is in endpoint.cpp, its transfers in tagged.cpp.
class Endpoint final : public fid_ep, public Closable, private CompletionHandler {
 public:
  using Handle = fid_ep;

  // Throws Error.
  Endpoint(Domain& domain, const fi_info& info, bool for_open_mpi4, void* context);
  ~Endpoint();

  const wire::AddressBytes& address() const { return stack_.address(); }
  // For the calls that take no flags.
  uint64_t send_flags() const { return sending_.default_flags; }
  uint64_t receive_flags() const { return receiving_.default_flags; }

  // Each of these takes the domain's lock, and returns 0 or a negative libfabric error.
  int bind(AddressVector& vector);
  int bind(CompletionQueue& queue, uint64_t flags);
  int enable();
  ssize_t inject(Bytes payload, fi_addr_t to, const Envelope& envelope);
  ssize_t send(Bytes payload, fi_addr_t to, const Envelope& envelope, void* context, uint64_t flags);
  ssize_t receive(MutableBytes buffer, fi_addr_t from, uint64_t tag, uint64_t ignore, void* context,
                  uint64_t flags);
  ssize_t peek(const fi_msg_tagged& message, uint64_t flags);
  ssize_t receive_claimed(MutableBytes buffer, void* context, uint64_t flags);
  ssize_t cancel(void* context);

 private:
  struct Direction {
    uint64_t default_flags = 0;
    uint64_t forced_flags = 0;  // FI_COMPLETION, unless the queue was bound as selective
    CompletionQueue* queue = nullptr;
    std::optional<Use> queue_use;
  };

  ssize_t inject_with_completion(Bytes payload, fi_addr_t to, const Envelope& envelope, void* context,
                                 uint64_t flags);
  void on_sent(const Completion& completion) override;
  void on_received(const Completion& completion) override;

  // These give nothing if the endpoint is not enabled or the address is unknown.
  std::optional<PeerId> destination(fi_addr_t to) const;
  std::optional<PeerId> source(fi_addr_t from) const;
  int refuse_address() const;

  Domain& domain_;
  Use domain_use_{domain_};
  Direction sending_;
  Direction receiving_;
  AddressVector* vector_ = nullptr;
  std::optional<Use> vector_use_;
  bool enabled_ = false;
  bool directed_;
  std::optional<OpenMpi4> open_mpi4_;
  sluice::Endpoint stack_;  // after all that its keeper can reach through the handler
  PeerMap peers_{stack_};
};

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** result, void* context);

fi_ops_tagged* tagged_operations();

}  // namespace sluice::ofi
