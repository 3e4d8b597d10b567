#include "stack/message/rendezvous.hpp"

#include <algorithm>

#include "base/prefetch.hpp"

namespace sluice::message {
namespace {

// Against incast, senders share one cap on granted bytes. Each has its own part of it, so that one which
// stalls holds up nobody else.
constexpr uint64_t kGrantCap = 1 << 20;
constexpr uint64_t kMinAllowance = 8 * 1024;
// Keeps the search for a packet's extent short.
constexpr uint32_t kMaxExtents = 64;
// The next packet's memory is fetched while a tag is computed, which needs none.
constexpr size_t kPrefetched = 1536;

// Calls visit(piece, its distance from range.begin, what follows it in its extent) for each piece of the
// range.
template <class Extents, class Visit>
void for_each_piece(const Extents& extents, Range range, Visit visit) {
  uint64_t at = range.begin;
  for (auto* extent = extents.front(); at < range.end; extent = extents.next(extent)) {
    if (extent->range.end <= at) continue;
    const uint64_t end = std::min(extent->range.end, range.end);
    const std::span rest(extent->data + (at - extent->range.begin), extent->range.end - at);
    visit(rest.first(end - at), at - range.begin, rest.subspan(end - at));
    at = end;
  }
}

bool has_receive(const List<Incoming>& transfers, const void* context) {
  for (const Incoming* transfer = transfers.front(); transfer; transfer = transfers.next(transfer)) {
    if (transfer->completion.ticket.context == context || has_receive(transfer->followers, context))
      return true;
  }
  return false;
}

}  // namespace

Outgoing& RendezvousSender::request(Channel& channel, const Send& send, uint8_t flags) {
  Outgoing* transfer = transfers_.acquire({.id = next_id_++, .payload = send.payload, .ticket = send.ticket});
  channel.outgoing.push_back(transfer);
  by_id_.push_back({transfer->id, channel.peer}, transfer);
  channel.put(wire::RequestRecord{.flags = flags,
                                  .tag = send.envelope.tag,
                                  .data = send.envelope.data,
                                  .size = send.payload.size(),
                                  .transfer = transfer->id});
  return *transfer;
}

bool RendezvousSender::on_grant(Channel& channel, const wire::GrantRecord& grant) {
  Outgoing* transfer = by_id_.front({grant.transfer, channel.peer});
  const bool last = (grant.flags & wire::kLast) != 0;
  if (!transfer || transfer->fully_granted || grant.size > transfer->payload.size() - transfer->granted ||
      (grant.size == 0 && !last)) {
    return false;
  }
  buffer_.cancel_copy(*transfer);
  const Range range{channel.bulk_out.end, channel.bulk_out.end + grant.size};
  channel.send_extents.push_back(
      extents_.acquire({range, transfer->payload.data() + transfer->granted, last ? transfer : nullptr}));
  channel.bulk_out.end = range.end;
  transfer->granted += grant.size;
  transfer->fully_granted = last;
  // An empty extent waits for no ack.
  on_acked(channel, channel.bulk_out.begin);
  return true;
}

void RendezvousSender::read(const Channel& channel, Range range, std::byte* out) {
  for_each_piece(channel.send_extents, range, [&](Bytes piece, size_t distance, Bytes following) {
    copy_bytes(out + distance, piece);
    prefetch_to_read(following.first(std::min(following.size(), kPrefetched)));
  });
}

Bytes RendezvousSender::source(const Channel& channel, uint64_t offset) {
  const SendExtent* extent = channel.send_extents.front();
  while (extent->range.end <= offset) extent = channel.send_extents.next(extent);
  return {extent->data + (offset - extent->range.begin), extent->range.end - offset};
}

void RendezvousSender::on_acked(Channel& channel, uint64_t contiguous_end) {
  channel.bulk_out.begin = contiguous_end;
  while (!channel.send_extents.empty() && channel.send_extents.front()->range.end <= contiguous_end) {
    SendExtent* extent = channel.send_extents.pop_front();
    if (extent->completes) finish(channel, extent->completes, Status::kOk);
    extents_.release(extent);
  }
}

void RendezvousSender::fail(Channel& channel, Status status) {
  while (SendExtent* extent = channel.send_extents.pop_front()) extents_.release(extent);
  while (!channel.outgoing.empty()) finish(channel, channel.outgoing.front(), status);
}

void RendezvousSender::finish(Channel& channel, Outgoing* transfer, Status status) {
  buffer_.cancel_copy(*transfer);
  if (transfer->copy) {
    buffer_.release(channel, *transfer);
  } else {
    completions_.sent(transfer->ticket, status, channel.peer);
  }
  channel.outgoing.remove(transfer);
  by_id_.remove(transfer);
  transfers_.release(transfer);
}

void RendezvousReceiver::accept(Channel& channel, const Completion& outcome, uint64_t transfer) {
  if (!channel.is_receiving()) senders_++;
  Incoming* incoming = transfers_.acquire({outcome, transfer});
  channel.incoming.push_back(incoming);
  if (!channel.next_to_grant) channel.next_to_grant = incoming;
  if (outcome.message.size <= kBufferedLimit) channel.last_buffered = incoming;
  advance(channel);
}

void RendezvousReceiver::follow(Incoming& earlier, const Completion& outcome) {
  earlier.followers.push_back(transfers_.acquire({outcome}));
}

void RendezvousReceiver::append_extent(Channel& channel, MutableBytes target, Incoming* completes) {
  const Range range{channel.bulk_in.end, channel.bulk_in.end + target.size()};
  channel.receive_extents.push_back(extents_.acquire({range, target.data(), completes}));
  channel.receive_extent_count++;
  channel.bulk_in.end = range.end;
}

void RendezvousReceiver::on_data(Channel& channel, uint64_t offset, Bytes bytes, uint64_t contiguous_end) {
  for_each_piece(channel.receive_extents, {offset, offset + bytes.size()},
                 [&](MutableBytes piece, size_t distance, MutableBytes following) {
                   copy_bytes(piece.data(), bytes.subspan(distance, piece.size()));
                   prefetch_to_write(following.first(std::min(following.size(), kPrefetched)));
                 });
  channel.bulk_in.begin = contiguous_end;
  advance(channel);
}

MutableBytes RendezvousReceiver::next_target(const Channel& channel) {
  const ReceiveExtent* extent = channel.receive_extents.front();
  if (!extent) return {};
  return {extent->data + (channel.bulk_in.begin - extent->range.begin),
          extent->range.end - channel.bulk_in.begin};
}

bool RendezvousReceiver::holds(const Channel& channel, const void* context) {
  return has_receive(channel.incoming, context);
}

void RendezvousReceiver::advance(Channel& channel) {
  for (;;) {
    grant(channel);
    ReceiveExtent* extent = channel.receive_extents.front();
    if (!extent || extent->range.end > channel.bulk_in.begin) return;
    channel.receive_extents.remove(extent);
    channel.receive_extent_count--;
    if (extent->completes) finish(channel, extent->completes);
    extents_.release(extent);
  }
}

void RendezvousReceiver::grant(Channel& channel) {
  while (channel.next_to_grant && channel.receive_extent_count < kMaxExtents) {
    Incoming* transfer = channel.next_to_grant;
    const uint64_t allowance = std::max(kGrantCap / senders_, kMinAllowance);
    const uint64_t room = allowance - std::min(allowance, channel.bulk_in.size());
    const uint64_t left = transfer->completion.received.size() - transfer->granted;
    if (room < std::min(left, allowance / 4)) return;

    const uint64_t size = std::min(left, room);
    const bool last = size == left;
    append_extent(channel, transfer->completion.received.subspan(transfer->granted, size),
                  last ? transfer : nullptr);
    transfer->granted += size;
    if (last) channel.next_to_grant = channel.incoming.next(transfer);
    channel.put(wire::GrantRecord{.flags = last ? wire::kLast : uint8_t{0},
                                  .size = static_cast<uint32_t>(size),
                                  .transfer = transfer->transfer});
    channel.wake();
  }
}

void RendezvousReceiver::fail(Channel& channel, Status status) {
  while (ReceiveExtent* extent = channel.receive_extents.pop_front()) extents_.release(extent);
  channel.receive_extent_count = 0;
  channel.next_to_grant = nullptr;
  while (Incoming* transfer = channel.incoming.front()) {
    transfer->completion.status = status;
    transfer->completion.received = {};
    finish(channel, transfer);
  }
}

void RendezvousReceiver::finish(Channel& channel, Incoming* transfer) {
  completions_.received(transfer->completion);
  while (Incoming* follower = transfer->followers.pop_front()) {
    completions_.received(follower->completion);
    transfers_.release(follower);
  }
  if (channel.last_buffered == transfer) channel.last_buffered = nullptr;
  channel.incoming.remove(transfer);
  transfers_.release(transfer);
  if (!channel.is_receiving()) senders_--;
}

}  // namespace sluice::message
