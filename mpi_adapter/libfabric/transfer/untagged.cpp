// Untagged transfers. They take the way of tagged ones, in a space of their own.

#include "mpi_adapter/libfabric/transfer/transfer.hpp"

namespace sluice::ofi {

ssize_t Endpoint::receive_untagged(MutableBytes buffer, fi_addr_t from, void* context, uint64_t flags) {
  const std::lock_guard hold(domain_.lock());
  const auto peer = source(from);
  if (!peer) return refuse_address();
  Receive receive{{.peer = *peer, .untagged = true}, buffer, {context, flags | receiving_.forced_flags}};
  if ((flags & FI_MULTI_RECV) != 0) {
    auto shared = std::make_unique<MultiRecv>(MultiRecv{.least_room = least_room_});
    receive.multi_recv = shared.get();
    shared_buffers_.emplace(receive.multi_recv, std::move(shared));
  }
  return -error_of(stack_.receive(receive));
}

namespace {

constexpr uint64_t kReceiveFlags = FI_COMPLETION | FI_MORE | FI_MULTI_RECV;
constexpr Envelope kPlain{.untagged = true};

Envelope with_data(uint64_t data) { return {.data = data, .has_data = true, .untagged = true}; }

ssize_t inject(fid_ep* handle, const void* buffer, size_t size, fi_addr_t to) {
  return guarded([&] { return endpoint_of(handle).inject(readable(buffer, size), to, kPlain); });
}

ssize_t injectdata(fid_ep* handle, const void* buffer, size_t size, uint64_t data, fi_addr_t to) {
  return guarded([&] { return endpoint_of(handle).inject(readable(buffer, size), to, with_data(data)); });
}

ssize_t send(fid_ep* handle, const void* buffer, size_t size, void* /*region*/, fi_addr_t to, void* context) {
  Endpoint& endpoint = endpoint_of(handle);
  return guarded(
      [&] { return endpoint.send(readable(buffer, size), to, kPlain, context, endpoint.send_flags()); });
}

ssize_t senddata(fid_ep* handle, const void* buffer, size_t size, void* /*region*/, uint64_t data,
                 fi_addr_t to, void* context) {
  Endpoint& endpoint = endpoint_of(handle);
  return guarded([&] {
    return endpoint.send(readable(buffer, size), to, with_data(data), context, endpoint.send_flags());
  });
}

ssize_t sendv(fid_ep* handle, const iovec* list, void** /*regions*/, size_t count, fi_addr_t to,
              void* context) {
  return with_buffer(list, count, [&](Bytes payload) {
    return send(handle, payload.data(), payload.size(), nullptr, to, context);
  });
}

ssize_t sendmsg(fid_ep* handle, const fi_msg* message, uint64_t flags) {
  if ((flags & ~kSendFlags) != 0) return -FI_EBADFLAGS;
  const Envelope envelope = (flags & FI_REMOTE_CQ_DATA) != 0 ? with_data(message->data) : kPlain;
  return with_buffer(message->msg_iov, message->iov_count, [&](Bytes payload) {
    return endpoint_of(handle).send(payload, message->addr, envelope, message->context, flags);
  });
}

ssize_t recvmsg(fid_ep* handle, const fi_msg* message, uint64_t flags) {
  if ((flags & ~kReceiveFlags) != 0) return -FI_EBADFLAGS;
  return with_buffer(message->msg_iov, message->iov_count, [&](MutableBytes buffer) {
    return endpoint_of(handle).receive_untagged(buffer, message->addr, message->context, flags);
  });
}

ssize_t recvv(fid_ep* handle, const iovec* list, void** /*regions*/, size_t count, fi_addr_t from,
              void* context) {
  const fi_msg message{.msg_iov = list, .iov_count = count, .addr = from, .context = context};
  return recvmsg(handle, &message, endpoint_of(handle).receive_flags());
}

ssize_t recv(fid_ep* handle, void* buffer, size_t size, void* /*region*/, fi_addr_t from, void* context) {
  const iovec list{buffer, size};
  return recvv(handle, &list, nullptr, 1, from, context);
}

constinit fi_ops_msg operations{.size = sizeof(fi_ops_msg),
                                .recv = recv,
                                .recvv = recvv,
                                .recvmsg = recvmsg,
                                .send = send,
                                .sendv = sendv,
                                .sendmsg = sendmsg,
                                .inject = inject,
                                .senddata = senddata,
                                .injectdata = injectdata};

}  // namespace

fi_ops_msg* untagged_operations() { return &operations; }

}  // namespace sluice::ofi
