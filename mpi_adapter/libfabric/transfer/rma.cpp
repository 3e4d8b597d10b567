// Reads and writes of a peer's registered memory. Each completes once it has taken effect there.

#include <rdma/fi_rma.h>

#include "mpi_adapter/libfabric/transfer/transfer.hpp"

namespace sluice::ofi {

ssize_t Endpoint::access(Access access, fi_addr_t target) {
  access.inject = (access.ticket.cookie & FI_INJECT) != 0;
  if (access.inject && access.source.size() > kEagerLimit) return refuse_long_inject();
  const std::lock_guard hold(domain_.lock());
  const auto peer = destination(target);
  if (!peer) return refuse_address();
  access.peer = *peer;
  ++open_accesses_;
  const Status status = stack_.access(access);
  if (status != Status::kOk) --open_accesses_;
  return -error_towards(*peer, status);
}

namespace {

ssize_t start(fid_ep* handle, Access::Kind kind, const fi_msg_rma& message, uint64_t flags) {
  if (message.rma_iov_count != 1) return refuse_list();
  return with_buffer(message.msg_iov, message.iov_count, [&](MutableBytes buffer) -> ssize_t {
    const fi_rma_iov& target = *message.rma_iov;
    if (target.len < buffer.size())
      return refuse(FI_EINVAL, "a target is shorter than its buffer; match the lengths");
    const bool writes = kind == Access::Kind::kWrite;
    const bool has_data = (flags & FI_REMOTE_CQ_DATA) != 0;
    return endpoint_of(handle).access(
        {.kind = kind,
         .key = target.key,
         .address = target.addr,
         .source = writes ? buffer : MutableBytes{},
         .result = writes ? MutableBytes{} : buffer,
         .data = has_data ? message.data : 0,
         .has_data = has_data,
         .ticket = {message.context, flags | FI_RMA | (writes ? FI_WRITE : FI_READ)}},
        message.addr);
  });
}

// The arguments of the calls that take no fi_msg_rma.
struct Call {
  iovec buffer;
  fi_addr_t peer;
  uint64_t address;
  uint64_t key;
  void* context = nullptr;
  uint64_t data = 0;
};

iovec buffer_of(const void* buffer, size_t size) { return {const_cast<void*>(buffer), size}; }

ssize_t start(fid_ep* handle, Access::Kind kind, const Call& call, uint64_t flags) {
  const fi_rma_iov target{call.address, call.buffer.iov_len, call.key};
  return start(handle, kind, {&call.buffer, nullptr, 1, call.peer, &target, 1, call.context, call.data},
               flags);
}

uint64_t default_flags(fid_ep* handle) {
  const Endpoint& endpoint = endpoint_of(handle);
  return endpoint.access_flags(endpoint.send_flags());
}

ssize_t read(fid_ep* handle, void* buffer, size_t size, void* /*region*/, fi_addr_t from, uint64_t address,
             uint64_t key, void* context) {
  return start(handle, Access::Kind::kRead, Call{{buffer, size}, from, address, key, context},
               default_flags(handle));
}

ssize_t readv(fid_ep* handle, const iovec* list, void** /*regions*/, size_t count, fi_addr_t from,
              uint64_t address, uint64_t key, void* context) {
  return with_buffer(list, count, [&](MutableBytes buffer) {
    return read(handle, buffer.data(), buffer.size(), nullptr, from, address, key, context);
  });
}

ssize_t readmsg(fid_ep* handle, const fi_msg_rma* message, uint64_t flags) {
  if ((flags & ~kTransmitFlags) != 0) return -FI_EBADFLAGS;
  return start(handle, Access::Kind::kRead, *message, endpoint_of(handle).access_flags(flags));
}

ssize_t write(fid_ep* handle, const void* buffer, size_t size, void* /*region*/, fi_addr_t to,
              uint64_t address, uint64_t key, void* context) {
  return start(handle, Access::Kind::kWrite, Call{buffer_of(buffer, size), to, address, key, context},
               default_flags(handle));
}

ssize_t writev(fid_ep* handle, const iovec* list, void** /*regions*/, size_t count, fi_addr_t to,
               uint64_t address, uint64_t key, void* context) {
  return with_buffer(list, count, [&](Bytes source) {
    return write(handle, source.data(), source.size(), nullptr, to, address, key, context);
  });
}

ssize_t writemsg(fid_ep* handle, const fi_msg_rma* message, uint64_t flags) {
  if ((flags & ~(kTransmitFlags | FI_REMOTE_CQ_DATA)) != 0) return -FI_EBADFLAGS;
  return start(handle, Access::Kind::kWrite, *message, endpoint_of(handle).access_flags(flags));
}

ssize_t writedata(fid_ep* handle, const void* buffer, size_t size, void* /*region*/, uint64_t data,
                  fi_addr_t to, uint64_t address, uint64_t key, void* context) {
  return start(handle, Access::Kind::kWrite, Call{buffer_of(buffer, size), to, address, key, context, data},
               default_flags(handle) | FI_REMOTE_CQ_DATA);
}

ssize_t inject(fid_ep* handle, const void* buffer, size_t size, fi_addr_t to, uint64_t address,
               uint64_t key) {
  return start(handle, Access::Kind::kWrite, Call{buffer_of(buffer, size), to, address, key}, FI_INJECT);
}

ssize_t injectdata(fid_ep* handle, const void* buffer, size_t size, uint64_t data, fi_addr_t to,
                   uint64_t address, uint64_t key) {
  return start(handle, Access::Kind::kWrite, Call{buffer_of(buffer, size), to, address, key, nullptr, data},
               FI_INJECT | FI_REMOTE_CQ_DATA);
}

constinit fi_ops_rma operations{.size = sizeof(fi_ops_rma),
                                .read = read,
                                .readv = readv,
                                .readmsg = readmsg,
                                .write = write,
                                .writev = writev,
                                .writemsg = writemsg,
                                .inject = inject,
                                .writedata = writedata,
                                .injectdata = injectdata};

}  // namespace

fi_ops_rma* rma_operations() { return &operations; }

}  // namespace sluice::ofi
