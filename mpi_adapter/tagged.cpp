// Tagged transfers and their completions. A ticket's cookie holds the operation's libfabric flags.

#include <mutex>

#include "mpi_adapter/boundary.hpp"
#include "mpi_adapter/endpoint.hpp"

namespace sluice::ofi {
namespace {

constexpr uint64_t kWaitsForPeer = FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
constexpr uint64_t kSendFlags =
    FI_COMPLETION | FI_MORE | FI_REMOTE_CQ_DATA | FI_INJECT | FI_INJECT_COMPLETE | kWaitsForPeer;
constexpr uint64_t kReceiveFlags = FI_COMPLETION | FI_MORE | FI_PEEK | FI_CLAIM;

int error_of(Status status) {
  switch (status) {
    case Status::kOk: return 0;
    case Status::kAgain: return FI_EAGAIN;
    case Status::kNoMessage: return FI_ENOMSG;
    case Status::kTruncated: return FI_ETRUNC;
    case Status::kCancelled: return FI_ECANCELED;
    case Status::kPeerLost: return FI_EHOSTUNREACH;
    case Status::kPeerClosed: return FI_ESHUTDOWN;
    case Status::kRefused: return FI_EACCES;
  }
  return FI_EOTHER;
}

fi_cq_tagged_entry sent(void* context) { return {.op_context = context, .flags = FI_TAGGED | FI_SEND}; }

fi_cq_tagged_entry received(void* context, const MessageInfo& message) {
  return {.op_context = context,
          .flags = FI_TAGGED | FI_RECV | (message.envelope.has_data ? FI_REMOTE_CQ_DATA : 0),
          .len = message.size,
          .data = message.envelope.data,
          .tag = message.envelope.tag};
}

bool is_reported(const Completion& completion) {
  return (completion.ticket.cookie & FI_COMPLETION) != 0 || completion.status != Status::kOk;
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
  if (payload.size() > kEagerLimit) return refuse(FI_EMSGSIZE, "an inject is over inject_size; use a send");
  const std::lock_guard hold(domain_.lock());
  const auto peer = destination(to);
  if (!peer) return refuse_address();
  return -error_of(stack_.send({*peer, payload, envelope, {}, SendMode::kInject}));
}

ssize_t Endpoint::send(Bytes payload, fi_addr_t to, const Envelope& envelope, void* context, uint64_t flags) {
  if ((flags & FI_INJECT) != 0) [[unlikely]] {
    return inject_with_completion(payload, to, envelope, context, flags);
  }
  const SendMode mode = (flags & kWaitsForPeer) != 0 ? SendMode::kDelivered : SendMode::kNormal;
  const std::lock_guard hold(domain_.lock());
  const auto peer = destination(to);
  if (!peer) return refuse_address();
  return -error_of(stack_.send({*peer, payload, envelope, {context, flags | sending_.forced_flags}, mode}));
}

// The buffer must be free on return, which only an inject promises.
[[gnu::noinline]] ssize_t Endpoint::inject_with_completion(Bytes payload, fi_addr_t to,
                                                           const Envelope& envelope, void* context,
                                                           uint64_t flags) {
  if ((flags & kWaitsForPeer) != 0) {
    return refuse(FI_EINVAL, "a send with FI_INJECT cannot wait for the peer; drop one of the flags");
  }
  if (const ssize_t result = inject(payload, to, envelope); result != 0) return result;
  const std::lock_guard hold(domain_.lock());
  on_sent({.ticket = {context, flags | sending_.forced_flags}});
  return 0;
}

ssize_t Endpoint::receive(MutableBytes buffer, fi_addr_t from, uint64_t tag, uint64_t ignore, void* context,
                          uint64_t flags) {
  const std::lock_guard hold(domain_.lock());
  const auto peer = source(from);
  if (!peer) return refuse_address();
  return -error_of(
      stack_.receive({{*peer, tag, ignore}, buffer, {context, flags | receiving_.forced_flags}}));
}

ssize_t Endpoint::peek(const fi_msg_tagged& message, uint64_t flags) {
  const std::lock_guard hold(domain_.lock());
  const auto peer = source(message.addr);
  if (!peer) return refuse_address();
  if (message.context == nullptr) return refuse(FI_EINVAL, "FI_PEEK has no context to answer to; pass one");

  void* claim = (flags & FI_CLAIM) != 0 ? message.context : nullptr;
  MessageInfo found;
  const Status status = stack_.probe({*peer, message.tag, message.ignore}, found, claim);
  // A lost peer fails the call itself: MPI_Probe then returns an error, where an entry would make it exit.
  if (status != Status::kOk && status != Status::kNoMessage) return -error_of(status);
  if (status == Status::kOk && claim != nullptr && open_mpi4_) open_mpi4_->note_claim(claim, found);
  receiving_.queue->push({.result = received(message.context, found), .error = error_of(status)});
  return 0;
}

ssize_t Endpoint::receive_claimed(MutableBytes buffer, void* context, uint64_t flags) {
  const std::lock_guard hold(domain_.lock());
  if (!enabled_) return refuse_address();
  if (open_mpi4_ && !open_mpi4_->acknowledge_claim(context, stack_)) return -FI_EAGAIN;
  return -error_of(stack_.receive_claimed(buffer, {context, flags | receiving_.forced_flags}));
}

// Succeeds even if it is too late, which the receive's completion shows. On an error, Open MPI would take
// back the mark of a request that it had cancelled before.
ssize_t Endpoint::cancel(void* context) {
  const std::lock_guard hold(domain_.lock());
  stack_.cancel(context);
  return 0;
}

void Endpoint::on_sent(const Completion& completion) {
  if (!is_reported(completion)) return;
  sending_.queue->push({.result = sent(completion.ticket.context), .error = error_of(completion.status)});
}

void Endpoint::on_received(const Completion& completion) {
  if (!is_reported(completion)) return;
  CompletionQueue::Entry entry{.result = received(completion.ticket.context, completion.message)};
  if (completion.status != Status::kOk) [[unlikely]] {
    const bool truncated = completion.status == Status::kTruncated;
    if (!truncated || !open_mpi4_ || !OpenMpi4::wants_truncation_as_success(completion.ticket.cookie)) {
      entry.result.len = completion.received.size();
      entry.excess = truncated ? completion.message.size - completion.received.size() : 0;
      entry.error = error_of(completion.status);
    }
  }
  receiving_.queue->push(entry);
}

namespace {

Endpoint& self(fid_ep* handle) { return static_cast<Endpoint&>(*handle); }

Bytes readable(const void* buffer, size_t size) { return {static_cast<const std::byte*>(buffer), size}; }

MutableBytes writable(void* buffer, size_t size) { return {static_cast<std::byte*>(buffer), size}; }

// Calls `transfer` with the one buffer of a list, which may also be empty.
template <class Transfer>
ssize_t with_buffer(const iovec* list, size_t count, Transfer transfer) {
  return guarded([&]() -> ssize_t {
    if (count > 1) return refuse(FI_EINVAL, "a transfer takes one buffer (iov_limit is 1); join them first");
    return transfer(count == 0 ? MutableBytes{} : writable(list->iov_base, list->iov_len));
  });
}

ssize_t tinject(fid_ep* handle, const void* buffer, size_t size, fi_addr_t to, uint64_t tag) {
  return guarded([&] { return self(handle).inject(readable(buffer, size), to, {tag}); });
}

[[gnu::flatten]] ssize_t tinjectdata(fid_ep* handle, const void* buffer, size_t size, uint64_t data,
                                     fi_addr_t to, uint64_t tag) {
  return guarded([&] { return self(handle).inject(readable(buffer, size), to, {tag, data, true}); });
}

ssize_t tsend(fid_ep* handle, const void* buffer, size_t size, void* /*region*/, fi_addr_t to, uint64_t tag,
              void* context) {
  Endpoint& endpoint = self(handle);
  return guarded(
      [&] { return endpoint.send(readable(buffer, size), to, {tag}, context, endpoint.send_flags()); });
}

[[gnu::flatten]] ssize_t tsenddata(fid_ep* handle, const void* buffer, size_t size, void* /*region*/,
                                   uint64_t data, fi_addr_t to, uint64_t tag, void* context) {
  Endpoint& endpoint = self(handle);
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
    return self(handle).send(payload, message->addr, envelope, message->context, flags);
  });
}

[[gnu::flatten]] ssize_t trecv(fid_ep* handle, void* buffer, size_t size, void* /*region*/, fi_addr_t from,
                               uint64_t tag, uint64_t ignore, void* context) {
  Endpoint& endpoint = self(handle);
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
    Endpoint& endpoint = self(handle);
    if ((flags & FI_PEEK) != 0) return endpoint.peek(*message, flags);
    if ((flags & FI_CLAIM) != 0) return endpoint.receive_claimed(buffer, message->context, flags);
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
