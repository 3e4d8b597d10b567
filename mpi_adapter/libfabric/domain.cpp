#include "mpi_adapter/libfabric/domain.hpp"

#include "mpi_adapter/libfabric/address_vector.hpp"
#include "mpi_adapter/libfabric/boundary.hpp"
#include "mpi_adapter/libfabric/completion/completion_queue.hpp"
#include "mpi_adapter/libfabric/completion/counter.hpp"
#include "mpi_adapter/libfabric/completion/event_queue.hpp"
#include "mpi_adapter/libfabric/completion/poll_set.hpp"
#include "mpi_adapter/libfabric/endpoint.hpp"
#include "mpi_adapter/libfabric/memory_region.hpp"
#include "mpi_adapter/libfabric/transfer/atomic.hpp"

namespace sluice::ofi {
namespace {

int open_domain(fid_fabric* fabric, fi_info* /*info*/, fid_domain** result, void* context) {
  return guarded([&] {
    *result = new Domain(static_cast<Fabric&>(*fabric), context);
    return 0;
  });
}

// 0 if the caller may now sleep on the descriptors of these queues.
int try_wait(fid_fabric* /*fabric*/, fid** queues, int count) {
  return guarded([&] {
    for (fid* id : std::span(queues, static_cast<size_t>(count))) {
      if (id->fclass != FI_CLASS_CQ && id->fclass != FI_CLASS_EQ) return -FI_ENOSYS;
      const bool quiet = id->fclass == FI_CLASS_CQ ? object_of<CompletionQueue>(id).prepare_to_sleep()
                                                   : object_of<EventQueue>(id).empty();
      if (!quiet) return -FI_EAGAIN;
    }
    return 0;
  });
}

constinit fi_ops_fabric fabric_operations = [] {
  auto table = unsupported_table<fi_ops_fabric>();
  table.domain = open_domain;
  table.eq_open = open_event_queue;
  table.trywait = try_wait;
  return table;
}();

constinit fi_ops_domain domain_operations = [] {
  auto table = unsupported_table<fi_ops_domain>();
  table.av_open = open_address_vector;
  table.cq_open = open_completion_queue;
  table.endpoint = open_endpoint;
  table.cntr_open = open_counter;
  table.poll_open = open_poll_set;
  table.query_atomic = query_atomic;
  return table;
}();

}  // namespace

Fabric::Fabric(void* context)
    : fid_fabric{.fid = {FI_CLASS_FABRIC, context, &close_only<Fabric>}, .ops = &fabric_operations} {}

Domain::Domain(Fabric& fabric, void* context)
    : fid_domain{.fid = {FI_CLASS_DOMAIN, context, &close_only<Domain>},
                 .ops = &domain_operations,
                 .mr = memory_operations()},
      fabric_(fabric),
      has_old_caller_(fabric.api_version < kFirstModernApi) {}

// Open MPI opens its domains and endpoints as it starts, on one thread.
std::shared_ptr<Domain::State> Domain::state_for(const LoadedMpi& mpi) {
  if (mpi.family() != LoadedMpi::Family::kOpenMpi) return std::make_shared<State>();
  static std::weak_ptr<State> of_open_mpi;
  std::shared_ptr<State> state = of_open_mpi.lock();
  if (!state) of_open_mpi = state = std::make_shared<State>();
  return state;
}

std::shared_ptr<SharedStack> Domain::stack_for(SharedStack::Role role, const Settings& settings) {
  if (role == SharedStack::Role::kBoth) return std::make_shared<SharedStack>(settings, lock());
  std::shared_ptr<SharedStack> stack = state_->stack.lock();
  if (!stack || !stack->is_free(role))
    state_->stack = stack = std::make_shared<SharedStack>(settings, lock());
  return stack;
}

int open_fabric(fi_fabric_attr* /*attributes*/, fid_fabric** result, void* context) {
  return guarded([&] {
    *result = new Fabric(context);
    return 0;
  });
}

}  // namespace sluice::ofi
