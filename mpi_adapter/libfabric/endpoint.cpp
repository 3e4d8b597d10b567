#include "mpi_adapter/libfabric/endpoint.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>

#include <array>
#include <mutex>

#include "mpi_adapter/job.hpp"
#include "mpi_adapter/libfabric/boundary.hpp"
#include "mpi_adapter/libfabric/transfer/atomic.hpp"
#include "mpi_adapter/mpich/start.hpp"
#include "mpi_adapter/mpich/tags.hpp"
#include "mpi_adapter/open_mpi/repairs/btl.hpp"
#include "mpi_adapter/open_mpi/repairs/modex.hpp"

namespace sluice::ofi {
namespace {

// MPI libraries ask for these on the whole endpoint, for the sake of its one-sided calls. A message needs no
// more than a free buffer: they acknowledge synchronous sends themselves, and programs count on the others
// not waiting for their receives.
uint64_t ignored_send_flags(const LoadedMpi& mpi) {
  return mpi.family() == LoadedMpi::Family::kNone ? 0 : FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE;
}

std::optional<open_mpi::CmRepairs> repairs_for(const LoadedMpi& mpi, const fi_info& info) {
  if (!open_mpi::is_mtl(mpi, info)) return std::nullopt;
  return open_mpi::CmRepairs(mpi);
}

SharedStack::Role role_of(const LoadedMpi& mpi, const fi_info& info) {
  using enum SharedStack::Role;
  if (open_mpi::is_mtl(mpi, info)) return kMessages;
  const bool is_for_windows =
      mpi.family() == LoadedMpi::Family::kOpenMpi && (info.caps & (FI_MSG | FI_TAGGED)) == 0;
  return is_for_windows ? kOneSided : kBoth;
}

TagReader tag_reader_for(const LoadedMpi& mpi, const fi_info& info) {
  if (open_mpi::is_mtl(mpi, info)) return {.read = open_mpi::Acknowledgements::read_tag};
  if (mpi.family() == LoadedMpi::Family::kOpenMpi) return {TagReader::Sight::kNone};
  if (mpi.family() == LoadedMpi::Family::kNone) return {};
  return mpich::tag_reader(mpich::noted_tag_format(), environment_value("MPIR_CVAR_NOLOCAL") != "1");
}

int bind_object(fid* id, fid* other, uint64_t flags) {
  return guarded([&] {
    auto& endpoint = object_of<Endpoint>(id);
    switch (other->fclass) {
      case FI_CLASS_AV: return endpoint.bind(object_of<AddressVector>(other));
      case FI_CLASS_CQ: return endpoint.bind(object_of<CompletionQueue>(other), flags);
      case FI_CLASS_CNTR: return endpoint.bind(object_of<Counter>(other), flags);
      case FI_CLASS_EQ: return 0;  // an endpoint has no events
      default: return -FI_ENOSYS;
    }
  });
}

int control(fid* id, int command, void* /*argument*/) {
  return command == FI_ENABLE ? object_of<Endpoint>(id).enable() : -FI_ENOSYS;
}

int get_name(fid* id, void* buffer, size_t* size) {
  return copy_address(object_of<Endpoint>(id).address(), buffer, *size) ? 0 : -FI_ETOOSMALL;
}

bool is_least_room(int level, int option) {
  return level == FI_OPT_ENDPOINT && option == FI_OPT_MIN_MULTI_RECV;
}

int get_option(fid* id, int level, int option, void* value, size_t* size) {
  if (!is_least_room(level, option)) return -FI_ENOPROTOOPT;
  if (std::exchange(*size, sizeof(size_t)) < sizeof(size_t)) return -FI_ETOOSMALL;
  *static_cast<size_t*>(value) = object_of<Endpoint>(id).least_room();
  return 0;
}

int set_option(fid* id, int level, int option, const void* value, size_t size) {
  if (!is_least_room(level, option)) return -FI_ENOPROTOOPT;
  if (size != sizeof(size_t)) return -FI_EINVAL;
  object_of<Endpoint>(id).least_room() = *static_cast<const size_t*>(value);
  return 0;
}

constinit fi_ops basic_operations = [] {
  auto table = unsupported_table<fi_ops>();
  table.close = close_object<Endpoint>;
  table.bind = bind_object;
  table.control = control;
  return table;
}();

constinit fi_ops_ep endpoint_operations = [] {
  auto table = unsupported_table<fi_ops_ep>();
  table.cancel = [](fid* id, void* context) {
    return guarded([&] { return object_of<Endpoint>(id).cancel(context); });
  };
  table.getopt = get_option;
  table.setopt = set_option;
  return table;
}();

constinit fi_ops_cm connection_operations = [] {
  auto table = unsupported_table<fi_ops_cm>();
  table.getname = get_name;
  return table;
}();

constinit fi_ops_collective collective_operations = unsupported_table<fi_ops_collective>();

}  // namespace

Endpoint::Endpoint(Domain& domain, const fi_info& info, void* context)
    : fid_ep{.fid = {FI_CLASS_EP, context, &basic_operations},
             .ops = &endpoint_operations,
             .cm = &connection_operations,
             .msg = untagged_operations(),
             .rma = rma_operations(),
             .tagged = tagged_operations(),
             .atomic = atomic_operations(),
             .collective = &collective_operations},
      domain_(domain),
      directed_((info.caps & FI_DIRECTED_RECV) != 0),
      ignored_send_flags_(ignored_send_flags(domain.mpi())),
      repairs_(repairs_for(domain.mpi(), info)),
      role_(role_of(domain.mpi(), info)),
      shared_stack_(
          domain.stack_for(role_, settings_of_rank(domain.mpi().family() != LoadedMpi::Family::kNone))) {
  if (info.tx_attr != nullptr) sending_.default_flags = info.tx_attr->op_flags;
  if (info.rx_attr != nullptr) receiving_.default_flags = info.rx_attr->op_flags;
  const bool is_open_mpi = domain.mpi().family() == LoadedMpi::Family::kOpenMpi;
  // The domain may be that of another component.
  if (is_open_mpi) open_mpi::skip_sleep_at_close(LoadedMpi::of_caller());
  open_mpi::pad_modex(domain.mpi());
  const std::lock_guard hold(domain_.lock());
  if (role_ != SharedStack::Role::kOneSided) stack_.explain_tags(tag_reader_for(domain.mpi(), info));
  if (hides_losses_) {
    stack_.keep_wildcards_on_failure();
    const auto is_inserted = [this](PeerId peer) { return peers_.index_of(peer) != FI_ADDR_NOTAVAIL; };
    auto& monitor =
        loss_monitor_.emplace(domain.mpi(), *this, stack_, is_inserted, shared_stack_->peer_timeout());
    stack_.on_peer_failure([&monitor] { return monitor.settle(); });
  }
  if (is_open_mpi) {
    peers_.on_index_given = [this, is_first = true](const fi_addr_t& index) mutable {
      if (repairs_) repairs_->note_peer();
      if (role_ == SharedStack::Role::kBoth && std::exchange(is_first, false))
        open_mpi::repair_ob1(LoadedMpi::of_caller());
      if (loss_monitor_) loss_monitor_->note_peer(peers_.find(index), index);
    };
  }
  shared_stack_->join(role_, *this);
}

// The stack drains afterwards, without the lock, unless another endpoint still uses it.
Endpoint::~Endpoint() {
  const std::lock_guard hold(domain_.lock());
  shared_stack_->leave(*this);
  if (loss_monitor_) stack_.on_peer_failure(nullptr);
  if (vector_ != nullptr) vector_->detach(peers_);
  for (const Direction* direction : {&sending_, &receiving_}) {
    if (direction->queue != nullptr) direction->queue->endpoints().detach(stack_);
  }
  for (const CounterBinding* binding : {&sends_, &receives_, &reads_, &writes_}) {
    if (binding->counter != nullptr) binding->counter->endpoints().detach(stack_);
  }
}

int Endpoint::bind(AddressVector& vector) {
  const std::lock_guard hold(domain_.lock());
  if (&vector.domain() != &domain_ || vector_ != nullptr) {
    return refuse(FI_EINVAL, "an endpoint takes one address vector, of its own domain");
  }
  vector.attach(peers_);
  vector_ = &vector;
  vector_use_.emplace(vector);
  return 0;
}

int Endpoint::bind(CompletionQueue& queue, uint64_t flags) {
  const bool sends = (flags & FI_TRANSMIT) != 0;
  const bool receives = (flags & FI_RECV) != 0;
  if ((flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) != 0 || (!sends && !receives)) {
    return -FI_EBADFLAGS;
  }
  const std::lock_guard hold(domain_.lock());
  const bool taken = (sends && sending_.queue != nullptr) || (receives && receiving_.queue != nullptr);
  if (&queue.domain() != &domain_ || taken) {
    return refuse(FI_EINVAL, "an endpoint takes one completion queue a direction, of its own domain");
  }
  // Open MPI reads both queues in turn, and a message that arrived in a poll for windows would have to wait.
  const auto is_idle = [this] { return open_accesses_ == 0 && shared_stack_->is_polled_for(*this); };
  queue.endpoints().attach(stack_,
                           role_ == SharedStack::Role::kOneSided ? std::function<bool()>(is_idle) : nullptr);
  const auto join = [&](Direction& direction) {
    direction.forced_flags = (flags & FI_SELECTIVE_COMPLETION) != 0 ? 0 : FI_COMPLETION;
    direction.queue = &queue;
    direction.queue_use.emplace(queue);
  };
  if (sends) join(sending_);
  if (receives) join(receiving_);
  return 0;
}

// The two remote kinds count only with FI_RMA_EVENT, which we never offer. Callers name them regardless.
int Endpoint::bind(Counter& counter, uint64_t flags) {
  if ((flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0) {
    return -FI_EBADFLAGS;
  }
  const std::array<std::pair<uint64_t, CounterBinding*>, 4> kinds{
      {{FI_SEND, &sends_}, {FI_RECV, &receives_}, {FI_READ, &reads_}, {FI_WRITE, &writes_}}};
  const std::lock_guard hold(domain_.lock());
  const auto is_taken = [&](const auto& kind) { return (flags & kind.first) != 0 && kind.second->counter; };
  if (&counter.domain() != &domain_ || std::ranges::any_of(kinds, is_taken)) {
    return refuse(FI_EINVAL, "an endpoint takes one counter for each kind of operation, of its own domain");
  }
  for (const auto& [flag, binding] : kinds) {
    if ((flags & flag) == 0) continue;
    counter.endpoints().attach(stack_);
    binding->counter = &counter;
    binding->counter_use.emplace(counter);
  }
  return 0;
}

int Endpoint::enable() {
  const std::lock_guard hold(domain_.lock());
  if (vector_ == nullptr) return -FI_ENOAV;
  if (sending_.queue == nullptr || receiving_.queue == nullptr) return -FI_ENOCQ;
  stack_.expose(domain_.regions());
  enabled_ = true;
  return 0;
}

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** result, void* context) {
  const int status = guarded([&] {
    auto& owner = static_cast<Domain&>(*domain);
    auto endpoint = std::make_unique<Endpoint>(owner, *info, context);
    if (open_mpi::is_mtl(owner.mpi(), *info)) open_mpi::start_btls(owner.mpi());
    *result = endpoint.release();
    return 0;
  });
  status == 0 ? mpich::note_endpoint_opened() : mpich::note_endpoint_failed();
  return status;
}

}  // namespace sluice::ofi
