// Tagged transfers, and the sends of untagged ones. The calls that MPI makes most are flattened, so that
// their arguments stay in registers.

#include "mpi_adapter/libfabric/transfer/transfer.hpp"

namespace sluice::ofi {
namespace {

constexpr uint64_t kReceiveFlags = FI_COMPLETION | FI_MORE | FI_PEEK | FI_CLAIM | FI_DISCARD;

SendMode mode_of(uint64_t flags) {
  if ((flags & kWaitsForPeer) == 0) return SendMode::kNormal;
  return (flags & FI_MATCH_COMPLETE) != 0 ? SendMode::kDelivered : SendMode::kArrived;
}

}  // namespace

std::optional<PeerId> Endpoint::destination(fi_addr_t to) const {
  const PeerId peer = peers_.find(to);
  if (!enabled_ || peer == kAnyPeer) return std::nullopt;
  return peer;
}

std::optional<PeerId> Endpoint::source(fi_addr_t from) const {
  if (enabled_ && (from == FI_ADDR_UNSPEC || !directed_)) return kAnyPeer;
  return destination(from);
}

int Endpoint::refuse_address() const {
  if (!enabled_) return refuse(FI_EOPBADSTATE, "the endpoint is not enabled; call fi_enable first");
  return refuse(FI_EINVAL, "that peer is not in the address vector; call fi_av_insert first");
}

ssize_t Endpoint::inject(Bytes payload, fi_addr_t to, const Envelope& envelope) {
  if (payload.size() > kEagerLimit) return refuse_long_inject();
  const std::lock_guard hold(domain_.lock());
  const auto peer = destination(to);
  if (!peer) return refuse_address();
  const Status status = stack_.send({*peer, payload, to_send(envelope), {}, SendMode::kInject});
  if (status == Status::kOk) sends_.count(status);
  if (status == Status::kPeerLost && hides_losses_) return 0;
  return -error_towards(*peer, status);
}

ssize_t Endpoint::send(Bytes payload, fi_addr_t to, const Envelope& envelope, void* context, uint64_t flags) {
  const bool copies = (flags & FI_INJECT) != 0;
  if (copies && payload.size() > kEagerLimit) return refuse_long_inject();
  const std::lock_guard hold(domain_.lock());
  const auto peer = destination(to);
  if (!peer) return refuse_address();
  const Ticket ticket{context, flags | sending_.forced_flags | (envelope.untagged ? FI_MSG : FI_TAGGED)};
  const Send send{*peer, payload, to_send(envelope), ticket, mode_of(flags & ~ignored_send_flags_)};
  const Status status = copies ? send_copy(send) : stack_.send(send);
  if (status == Status::kPeerLost && hides_losses_) [[unlikely]] {
    on_sent({.ticket = {context, ticket.cookie & ~FI_INJECT}});
    return 0;
  }
  return -error_towards(*peer, status);
}

// The buffer must be free on return. Only an inject promises that, and it cannot wait for the peer.
[[gnu::noinline]] Status Endpoint::send_copy(Send send) {
  if (send.mode == SendMode::kNormal) {
    send.mode = SendMode::kInject;
    const Status status = stack_.send(send);
    if (status == Status::kOk) on_sent({.ticket = {send.ticket.context, send.ticket.cookie & ~FI_INJECT}});
    return status;
  }
  auto copy = std::make_unique<Copy>(Copy{send.ticket.context, {send.payload.begin(), send.payload.end()}});
  send.payload = copy->payload;
  send.ticket.context = copy.get();
  copies_.emplace(send.ticket.context, std::move(copy));
  const Status status = stack_.send(send);
  if (status != Status::kOk) copies_.erase(send.ticket.context);
  return status;
}

ssize_t Endpoint::receive(MutableBytes buffer, fi_addr_t from, uint64_t tag, uint64_t ignore, void* context,
                          uint64_t flags) {
  const std::lock_guard hold(domain_.lock());
  const auto peer = source(from);
  if (!peer) return refuse_address();
  if (repairs_) tag = repairs_->acknowledgements().tag_to_await(*peer, tag);
  return -error_of(
      stack_.receive({{*peer, tag, ignore}, buffer, {context, flags | receiving_.forced_flags}}));
}

ssize_t Endpoint::peek(const fi_msg_tagged& message, uint64_t flags) {
  const std::lock_guard hold(domain_.lock());
  const auto peer = source(message.addr);
  if (!peer) return refuse_address();
  if (message.context == nullptr) return refuse(FI_EINVAL, "FI_PEEK has no context to answer to; pass one");

  void* claim = (flags & (FI_CLAIM | FI_DISCARD)) != 0 ? message.context : nullptr;
  MessageInfo found;
  const Status status = stack_.probe({*peer, message.tag, message.ignore}, found, claim);
  // The answer keeps the queue from being empty, so reading it will not poll.
  if (status == Status::kNoMessage) stack_.poll();
  // A lost peer fails the call itself: MPI_Probe then returns an error, where an entry would make it exit.
  if (status != Status::kOk && status != Status::kNoMessage) return -error_of(status);
  if (status == Status::kOk && (flags & FI_DISCARD) != 0) {
    return -error_of(stack_.receive_claimed({}, {claim, flags | FI_COMPLETION}));
  }
  receiving_.queue->push({.result = received(message.context, found),
                          .error = error_of(status),
                          .source = peers_.index_of(found.peer)});
  return 0;
}

ssize_t Endpoint::receive_claimed(MutableBytes buffer, void* context, uint64_t flags) {
  const std::lock_guard hold(domain_.lock());
  if (!enabled_) return refuse_address();
  if (repairs_) open_mpi::CmRepairs::prepare_claimed(context, buffer);
  return -error_of(stack_.receive_claimed(buffer, {context, flags | receiving_.forced_flags}));
}

// Succeeds even if it is too late, which the receive's completion shows. On an error, Open MPI would take
// back the mark of a request that it had cancelled before.
//
// MPICH reads the queue once after it has cancelled a receive from any source, and calls the receive
// cancelled unless it found its completion. So a receive that has matched completes here, and goes first in
// the queue.
ssize_t Endpoint::cancel(void* context) {
  std::unique_lock hold(domain_.lock());
  if (stack_.cancel(context) || !receiving_.queue) return 0;
  while (stack_.is_receiving(context)) {
    stack_.poll();
    receiving_.queue->endpoints().yield_if_idle(hold);
    if (!hold) hold.lock();
  }
  receiving_.queue->move_to_front(context);
  return 0;
}

namespace {

ssize_t tinject(fid_ep* handle, const void* buffer, size_t size, fi_addr_t to, uint64_t tag) {
  return guarded([&] { return endpoint_of(handle).inject(readable(buffer, size), to, {tag}); });
}

[[gnu::flatten]] ssize_t tinjectdata(fid_ep* handle, const void* buffer, size_t size, uint64_t data,
                                     fi_addr_t to, uint64_t tag) {
  return guarded([&] { return endpoint_of(handle).inject(readable(buffer, size), to, {tag, data, true}); });
}

ssize_t tsend(fid_ep* handle, const void* buffer, size_t size, void* /*region*/, fi_addr_t to, uint64_t tag,
              void* context) {
  Endpoint& endpoint = endpoint_of(handle);
  return guarded(
      [&] { return endpoint.send(readable(buffer, size), to, {tag}, context, endpoint.send_flags()); });
}

[[gnu::flatten]] ssize_t tsenddata(fid_ep* handle, const void* buffer, size_t size, void* /*region*/,
                                   uint64_t data, fi_addr_t to, uint64_t tag, void* context) {
  Endpoint& endpoint = endpoint_of(handle);
  return guarded([&] {
    return endpoint.send(readable(buffer, size), to, {tag, data, true}, context, endpoint.send_flags());
  });
}

ssize_t tsendv(fid_ep* handle, const iovec* list, void** /*regions*/, size_t count, fi_addr_t to,
               uint64_t tag, void* context) {
  return with_buffer(list, count, [&](Bytes payload) {
    return tsend(handle, payload.data(), payload.size(), nullptr, to, tag, context);
  });
}

ssize_t tsendmsg(fid_ep* handle, const fi_msg_tagged* message, uint64_t flags) {
  if ((flags & ~kSendFlags) != 0) return -FI_EBADFLAGS;
  const bool has_data = (flags & FI_REMOTE_CQ_DATA) != 0;
  const Envelope envelope{message->tag, has_data ? message->data : 0, has_data};
  return with_buffer(message->msg_iov, message->iov_count, [&](Bytes payload) {
    return endpoint_of(handle).send(payload, message->addr, envelope, message->context, flags);
  });
}

[[gnu::flatten]] ssize_t trecv(fid_ep* handle, void* buffer, size_t size, void* /*region*/, fi_addr_t from,
                               uint64_t tag, uint64_t ignore, void* context) {
  Endpoint& endpoint = endpoint_of(handle);
  return guarded([&] {
    return endpoint.receive(writable(buffer, size), from, tag, ignore, context, endpoint.receive_flags());
  });
}

ssize_t trecvv(fid_ep* handle, const iovec* list, void** /*regions*/, size_t count, fi_addr_t from,
               uint64_t tag, uint64_t ignore, void* context) {
  return with_buffer(list, count, [&](MutableBytes buffer) {
    return trecv(handle, buffer.data(), buffer.size(), nullptr, from, tag, ignore, context);
  });
}

ssize_t trecvmsg(fid_ep* handle, const fi_msg_tagged* message, uint64_t flags) {
  if ((flags & ~kReceiveFlags) != 0) return -FI_EBADFLAGS;
  return with_buffer(message->msg_iov, message->iov_count, [&](MutableBytes buffer) {
    Endpoint& endpoint = endpoint_of(handle);
    if ((flags & FI_PEEK) != 0) return endpoint.peek(*message, flags);
    const bool discards = (flags & FI_DISCARD) != 0;
    if ((flags & FI_CLAIM) != 0) {
      return endpoint.receive_claimed(discards ? MutableBytes{} : buffer, message->context, flags);
    }
    if (discards) return ssize_t{-FI_EBADFLAGS};
    return endpoint.receive(buffer, message->addr, message->tag, message->ignore, message->context, flags);
  });
}

constinit fi_ops_tagged operations{.size = sizeof(fi_ops_tagged),
                                   .recv = trecv,
                                   .recvv = trecvv,
                                   .recvmsg = trecvmsg,
                                   .send = tsend,
                                   .sendv = tsendv,
                                   .sendmsg = tsendmsg,
                                   .inject = tinject,
                                   .senddata = tsenddata,
                                   .injectdata = tinjectdata};

}  // namespace

fi_ops_tagged* tagged_operations() { return &operations; }

}  // namespace sluice::ofi
