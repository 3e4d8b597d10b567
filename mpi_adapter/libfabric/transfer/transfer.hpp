#pragma once

// What the tables of transfer calls have in common.
// A ticket's cookie holds the operation's libfabric flags, and those that name its kind in a completion.

#include "mpi_adapter/libfabric/boundary.hpp"
#include "mpi_adapter/libfabric/endpoint.hpp"

namespace sluice::ofi {

inline constexpr uint64_t kWaitsForPeer = FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
// The flags that every call which transmits takes.
inline constexpr uint64_t kTransmitFlags =
    FI_COMPLETION | FI_MORE | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE;
inline constexpr uint64_t kSendFlags = kTransmitFlags | FI_MATCH_COMPLETE | FI_REMOTE_CQ_DATA;

inline int error_of(Status status) {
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

inline int Endpoint::error_towards(PeerId peer, Status status) {
  if (status == Status::kPeerClosed) [[unlikely]]
    report_closed(peer);
  return error_of(status);
}

inline fi_cq_tagged_entry received(void* context, const MessageInfo& message) {
  const Envelope& envelope = message.envelope;
  return {.op_context = context,
          .flags = FI_RECV | (envelope.untagged ? FI_MSG : FI_TAGGED) |
                   (envelope.has_data ? FI_REMOTE_CQ_DATA : 0),
          .len = message.size,
          .data = envelope.data,
          .tag = envelope.tag};
}

inline Endpoint& endpoint_of(fid_ep* handle) { return static_cast<Endpoint&>(*handle); }

inline Bytes readable(const void* buffer, size_t size) {
  return {static_cast<const std::byte*>(buffer), size};
}

inline MutableBytes writable(void* buffer, size_t size) { return {static_cast<std::byte*>(buffer), size}; }

inline int refuse_list() {
  return refuse(FI_EINVAL,
                "a transfer takes one buffer on each side (iov_limit is 1); join or split them first");
}

inline int refuse_long_inject() {
  return refuse(FI_EMSGSIZE, "an inject is over inject_size; drop the inject");
}

// Calls `transfer` with the one buffer of a list, which may also be empty.
template <class Transfer>
ssize_t with_buffer(const iovec* list, size_t count, Transfer transfer) {
  return guarded([&]() -> ssize_t {
    if (count > 1) return refuse_list();
    return transfer(count == 0 ? MutableBytes{} : writable(list->iov_base, list->iov_len));
  });
}

}  // namespace sluice::ofi
