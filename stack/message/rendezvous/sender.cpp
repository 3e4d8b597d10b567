#include "stack/message/rendezvous/sender.hpp"

#include "base/prefetch.hpp"

namespace sluice::message {
namespace {

// Small enough that the receiver copies one piece while the next is written.
constexpr size_t kPieceSize = 8 * 1024;
// The most that DATA waits behind. A paused receiver has to take that in for each receive.
constexpr uint64_t kMaxQueuedAhead = 256 * 1024;
constexpr uint32_t kFloodSends = 4096;
constexpr size_t kLongTransfer = 16 << 20;
constexpr uint32_t kMostSendsLookedAt = 16;

void put_data(Channel& channel, uint64_t transfer, Bytes bytes, uint8_t flags) {
  if (!(flags & wire::kPulled)) channel.credit -= static_cast<uint32_t>(credit_cost(bytes.size()));
  channel.data_follows_bye |= !channel.life.may_send();
  wire::DataRecord record{.flags = flags, .total = static_cast<uint32_t>(bytes.size()), .transfer = transfer};
  do {
    const size_t wanted = sizeof record + std::min(bytes.size(), kPieceSize);
    MutableBytes room = channel.reserve(std::min(wanted, sizeof record + 1), wanted);
    if (room.empty()) {
      channel.outbox.reserve(channel.unacked() + bytes.size() +
                             sizeof record * (bytes.size() / kPieceSize + 1));
      room = {channel.outbox.append(wanted), wanted};
    }
    record.size = static_cast<uint16_t>(room.size() - sizeof record);
    store(room.data(), record);
    copy_bytes(room.data() + sizeof record, bytes.first(record.size));
    bytes = bytes.subspan(record.size);
    record.flags &= ~wire::kStarved;
  } while (!bytes.empty());
}

List<Outgoing>& list_of(Channel& channel, const Outgoing& transfer) {
  return transfer.is_whole ? channel.starved : channel.outgoing;
}

}  // namespace

// Moves held requests to the outbox, in order, for as long as `wanted` accepts the next.
template <class Wanted>
void RendezvousSender::release_requests(Channel& channel, Wanted wanted) {
  while (!channel.held_requests.empty() && wanted(channel.held_requests.front()->record)) {
    HeldRequest* held = channel.held_requests.pop_front();
    channel.put(held->record);
    channel.wake();
    held_.release(held);
  }
}

uint64_t RendezvousSender::announce(Channel& channel, const Send& send, uint8_t flags, size_t unscheduled) {
  const wire::RequestRecord request{.flags = flags,
                                    .unscheduled_kib = static_cast<uint16_t>(unscheduled / wire::kKiB),
                                    .tag = send.envelope.tag,
                                    .data = send.envelope.data,
                                    .size = send.payload.size(),
                                    .transfer = next_id_++};
  const bool data_follows = unscheduled > 0 && !(flags & wire::kStarved);
  const bool is_flood =
      !data_follows && channel.unacked() > kMaxQueuedAhead && channel.open_sends >= kFloodSends;
  if (is_flood || !channel.held_requests.empty()) [[unlikely]] {
    channel.held_requests.push_back(held_.acquire({request}));
  } else {
    store(channel.place_for(sizeof request), request);
  }
  return request.transfer;
}

Outgoing& RendezvousSender::remember(Channel& channel, const Send& send, Outgoing transfer) {
  Outgoing* kept = transfers_.acquire(std::move(transfer));
  kept->tag = send.envelope.tag;
  kept->size = send.payload.size();
  kept->since = now_;
  last_peer_ = channel.peer;
  list_of(channel, *kept).push_back(kept);
  channel.open_sends++;
  by_id_.push_back({kept->id, channel.peer}, kept);
  return *kept;
}

void RendezvousSender::send_whole(Channel& channel, const Send& send, uint8_t flags) {
  put_data(channel, announce(channel, send, flags, wire::kMaxWholeSize), send.payload, 0);
}

Outgoing& RendezvousSender::wait_for_credit(Channel& channel, const Send& send, uint8_t flags) {
  const uint64_t id = announce(channel, send, flags | wire::kStarved, wire::kMaxWholeSize);
  return remember(channel, send,
                  {.id = id, .payload = send.payload, .ticket = send.ticket, .is_whole = true});
}

void RendezvousSender::wait_for_grants(Channel& channel, const Send& send, uint8_t flags,
                                       size_t unscheduled) {
  if (unscheduled > 0 && !channel.has_credit_for(unscheduled)) {
    flags |= wire::kStarved;
    unscheduled = 0;
  }
  const uint64_t id = announce(channel, send, flags, unscheduled);
  if (unscheduled > 0) put_data(channel, id, send.payload.first(unscheduled), 0);
  remember(channel, send, {.id = id, .payload = send.payload.subspan(unscheduled), .ticket = send.ticket});
}

void RendezvousSender::on_outbox_drained(Channel& channel) {
  release_requests(channel, [&](const wire::RequestRecord&) { return channel.unacked() < kMaxQueuedAhead; });
}

void RendezvousSender::on_credit(Channel& channel, bool only_copies) {
  while (Outgoing* transfer = channel.starved.front()) {
    const uint64_t cost = credit_cost(transfer->payload.size());
    if (cost > channel.credit || (only_copies && !transfer->copy)) return;
    release_requests(channel, [&](const wire::RequestRecord& held) { return held.transfer <= transfer->id; });
    const Outgoing* next = channel.starved.next(transfer);
    const bool runs_out = next && cost + credit_cost(next->payload.size()) > channel.credit;
    send_starved(channel, transfer, runs_out ? wire::kStarved : 0);
  }
}

bool RendezvousSender::on_pull(Channel& channel, const wire::PullRecord& pull) {
  Outgoing* transfer = by_id_.front({pull.transfer, channel.peer});
  if (!transfer) return pull.transfer < next_id_;  // credit came first
  if (!transfer->is_whole) return false;
  send_starved(channel, transfer, wire::kPulled);
  return true;
}

void RendezvousSender::send_starved(Channel& channel, Outgoing* transfer, uint8_t flags) {
  put_data(channel, transfer->id, transfer->payload, flags);
  finish(channel, transfer, Status::kOk);
  channel.wake();
}

bool RendezvousSender::on_grant(Channel& channel, const wire::GrantRecord& grant) {
  Outgoing* transfer = by_id_.front({grant.transfer, channel.peer});
  const bool last = (grant.flags & wire::kLast) != 0;
  if (!transfer || transfer->is_whole || transfer->fully_granted || grant.size > transfer->payload.size() ||
      (grant.size == 0 && !last)) {
    return false;
  }
  const Range range{channel.bulk_out.end, channel.bulk_out.end + grant.size};
  channel.send_extents.push_back(
      extents_.acquire({range, transfer->payload.data(), last ? transfer : nullptr}));
  channel.bulk_out.end = range.end;
  transfer->payload = transfer->payload.subspan(grant.size);
  transfer->fully_granted = last;
  // An empty extent waits for no ack.
  on_acked(channel, channel.bulk_out.begin);
  return true;
}

bool RendezvousSender::has_only_long_transfers(const Channel& channel) {
  if (channel.outgoing.empty() || channel.open_sends > kMostSendsLookedAt) return false;
  const Outgoing* transfer = channel.outgoing.front();
  while (transfer && transfer->payload.size() >= kLongTransfer) transfer = channel.outgoing.next(transfer);
  return transfer == nullptr;
}

void RendezvousSender::read(const Channel& channel, Range range, std::byte* out) {
  channel.send_extents.for_each_piece(range, [&](Bytes piece, size_t distance, Bytes following) {
    copy_bytes(out + distance, piece);
    prefetch_to_read(following);
  });
}

void RendezvousSender::read(const Channel& channel, Range range, std::byte* out,
                            void (*copy)(std::byte*, Bytes)) {
  channel.send_extents.for_each_piece(
      range, [&](Bytes piece, size_t distance, Bytes) { copy(out + distance, piece); });
}

Bytes RendezvousSender::source(const Channel& channel, uint64_t offset) {
  const SendExtent* extent = channel.send_extents.find(offset);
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
  while (HeldRequest* held = channel.held_requests.pop_front()) held_.release(held);
  while (SendExtent* extent = channel.send_extents.pop_front()) extents_.release(extent);
  while (!channel.outgoing.empty()) finish(channel, channel.outgoing.front(), status);
  while (!channel.starved.empty()) finish(channel, channel.starved.front(), status);
}

void RendezvousSender::finish(Channel& channel, Outgoing* transfer, Status status) {
  buffer_.cancel_copy(*transfer);
  if (transfer->copy) {
    buffer_.release(channel, *transfer);
  } else {
    completions_.sent(transfer->ticket, status, channel.peer);
  }
  list_of(channel, *transfer).remove(transfer);
  channel.open_sends--;
  by_id_.remove(transfer);
  transfers_.release(transfer);
}

}  // namespace sluice::message
