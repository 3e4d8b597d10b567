#include "stack/message/rendezvous/receiver.hpp"

#include "base/prefetch.hpp"

namespace sluice::message {
namespace {

// A packet has only the low 32 bits of its offset.
constexpr uint64_t kMostPastAGap = 1 << 30;
constexpr uint64_t kMinAllowance = 8 * 1024;
constexpr uint32_t kMaxExtents = 1024;

// A receive that is too short takes what fits.
void place(MutableBytes buffer, size_t offset, Bytes bytes) {
  if (offset < buffer.size())
    copy_bytes(buffer.data() + offset, bytes.first(std::min(bytes.size(), buffer.size() - offset)));
}

// False if the record does not continue those bytes, or spends credit that the peer lacks.
bool count_piece(Channel& channel, UnscheduledBytes& bytes, const wire::DataRecord& record) {
  if (record.total != bytes.total || record.size > bytes.total - bytes.arrived) return false;
  if (!bytes.has_begun && !(record.flags & wire::kPulled)) {
    if (!channel.account.spend(credit_cost(bytes.total))) return false;
    bytes.credit = static_cast<uint32_t>(credit_cost(bytes.total));
  }
  bytes.has_begun = true;
  bytes.arrived += record.size;
  return true;
}

void on_data_complete(Channel& channel, Incoming& transfer) {
  transfer.awaits_data = false;
  if (const uint32_t credit = std::exchange(transfer.unscheduled.credit, 0))
    channel.credit_due += channel.account.on_consumed(credit);
}

}  // namespace

void RendezvousReceiver::accept(Channel& channel, const Completion& outcome, const Announcement& request) {
  const uint64_t size = outcome.message.size;
  const uint32_t unscheduled = wire::unscheduled_size(request.unscheduled_kib, size);
  Incoming* transfer = transfers_.acquire(
      {.completion = outcome,
       .transfer = request.transfer,
       .unscheduled = {.total = unscheduled},
       .ungranted = outcome.received.subspan(std::min<size_t>(unscheduled, outcome.received.size())),
       .awaits_data = request.unscheduled_kib > 0,
       .awaits_bulk = !wire::is_whole(request.unscheduled_kib, size),
       .is_in_order = size <= kBufferedLimit});
  channel.incoming.push_back(transfer);
  if (transfer->is_in_order) channel.in_order.push_back(transfer);
  if (transfer->awaits_data) take_early_data(channel, *transfer);
  if (transfer->has_arrived()) return finish(channel, transfer);
  if (transfer->awaits_data) awaiting_data_.push_back({request.transfer, channel.peer}, transfer);

  if (channel.life.is_disconnected()) {
    fail(channel, channel.life.status());
  } else if (transfer->awaits_bulk) {
    if (channel.receive_extents.empty()) senders_++;
    channel.grants.add(transfer);
    advance(channel);
  } else if (request.is_starved && !transfer->unscheduled.has_begun) {
    channel.put(wire::PullRecord{.transfer = request.transfer});
    channel.wake();
  }
}

void RendezvousReceiver::take_early_data(Channel& channel, Incoming& transfer) {
  EarlyData* early = early_.front({transfer.transfer, channel.peer});
  if (!early) return;
  // The request was not at hand to check those records against.
  if (early->unscheduled.total != transfer.unscheduled.total) transfer.completion.status = Status::kPeerLost;
  transfer.unscheduled = early->unscheduled;
  place(transfer.completion.received, 0, {early->bytes.get(), early->unscheduled.arrived});
  early_.remove(early);
  early_pool_.release(early);
  if (transfer.unscheduled.is_complete()) on_data_complete(channel, transfer);
}

bool RendezvousReceiver::is_crowded() const { return senders_ * wire::kMaxWholeSize > grant_cap_; }

void RendezvousReceiver::follow(Channel& channel, const Completion& outcome) {
  channel.in_order.push_back(transfers_.acquire({.completion = outcome, .is_in_order = true}));
}

bool RendezvousReceiver::on_unscheduled(Channel& channel, const wire::DataRecord& record,
                                        const std::byte* payload) {
  const Bytes piece(payload, record.size);
  Incoming* transfer = awaiting_data_.front({record.transfer, channel.peer});
  if (!transfer) return keep_early_data(channel, record, piece);
  UnscheduledBytes& bytes = transfer->unscheduled;
  if (!count_piece(channel, bytes, record)) return false;
  place(transfer->completion.received, bytes.arrived - piece.size(), piece);
  if (!bytes.is_complete()) return true;
  awaiting_data_.remove(transfer);
  on_data_complete(channel, *transfer);
  if (transfer->has_arrived()) finish(channel, transfer);
  return true;
}

bool RendezvousReceiver::keep_early_data(Channel& channel, const wire::DataRecord& record, Bytes piece) {
  if ((record.flags & wire::kPulled) || record.total > wire::kMaxUnscheduled) return false;
  const Key key{record.transfer, channel.peer};
  EarlyData* early = early_.front(key);
  if (!early) {
    early = early_pool_.acquire({{.total = record.total}, buffers_.acquire(record.total)});
    early_.push_back(key, early);
  }
  if (!count_piece(channel, early->unscheduled, record)) return false;
  copy_bytes(early->bytes.get() + early->unscheduled.arrived - piece.size(), piece);
  return true;
}

void RendezvousReceiver::on_bulk(Channel& channel, uint64_t offset, Bytes bytes, uint64_t contiguous_end) {
  channel.receive_extents.for_each_piece({offset, offset + bytes.size()},
                                         [&](MutableBytes piece, size_t distance, MutableBytes following) {
                                           copy_bytes(piece.data(), bytes.subspan(distance, piece.size()));
                                           prefetch_to_write(following);
                                         });
  channel.bulk_in.begin = contiguous_end;
  channel.bulk_in_newest = std::max(channel.bulk_in_newest, offset + bytes.size());
  advance(channel);
}

MutableBytes RendezvousReceiver::next_target(const Channel& channel) {
  const ReceiveExtent* extent = channel.receive_extents.front();
  if (!extent) return {};
  return {extent->data + (channel.bulk_in.begin - extent->range.begin),
          extent->range.end - channel.bulk_in.begin};
}

bool RendezvousReceiver::holds(const Channel& channel, const void* context) {
  const auto has_receive = [&](const auto& transfers) {
    const Incoming* transfer = transfers.front();
    while (transfer && transfer->completion.ticket.context != context) transfer = transfers.next(transfer);
    return transfer != nullptr;
  };
  return has_receive(channel.incoming) || has_receive(channel.in_order);
}

void RendezvousReceiver::advance(Channel& channel) {
  grant(channel);
  while (ReceiveExtent* extent = channel.receive_extents.front()) {
    if (extent->range.end > channel.bulk_in.begin) return;
    channel.receive_extents.pop_front();
    channel.receive_extent_count--;
    if (Incoming* transfer = extent->completes) {
      transfer->awaits_bulk = false;
      if (transfer->has_arrived()) finish(channel, transfer);
    }
    extents_.release(extent);
    grant(channel);
    if (channel.receive_extents.empty()) senders_--;
  }
}

void RendezvousReceiver::grant(Channel& channel) {
  while (!channel.grants.empty() && channel.receive_extent_count < kMaxExtents &&
         channel.bulk_in.size() < kMostPastAGap) {
    Incoming* transfer = channel.grants.next();
    const uint64_t allowance = std::max({grant_cap_ / senders_, kMinAllowance, kPipesAllowed * channel.pipe});
    // A lost packet must not hold up the grants for a round trip.
    const uint64_t on_the_way = channel.bulk_in.end - std::max(channel.bulk_in.begin, channel.bulk_in_newest);
    const uint64_t room = allowance - std::min(allowance, on_the_way);
    const uint64_t left = transfer->ungranted.size();
    if (room < std::min(left, allowance / 4)) return;

    const auto size = static_cast<uint32_t>(std::min(left, room));
    const bool last = size == left;
    const Range range{channel.bulk_in.end, channel.bulk_in.end + size};
    channel.receive_extents.push_back(
        extents_.acquire({range, transfer->ungranted.data(), last ? transfer : nullptr}));
    channel.receive_extent_count++;
    channel.bulk_in.end = range.end;
    transfer->ungranted = transfer->ungranted.subspan(size);
    channel.grants.on_granted(transfer, size);
    channel.put(wire::GrantRecord{
        .flags = last ? wire::kLast : uint8_t{0}, .size = size, .transfer = transfer->transfer});
    channel.wake();
  }
}

void RendezvousReceiver::fail(Channel& channel, Status status) {
  if (!channel.receive_extents.empty()) senders_--;
  while (ReceiveExtent* extent = channel.receive_extents.pop_front()) extents_.release(extent);
  channel.receive_extent_count = 0;
  channel.grants = {};
  while (Incoming* transfer = channel.incoming.front()) {
    if (transfer->awaits_data) awaiting_data_.remove(transfer);
    transfer->awaits_data = transfer->awaits_bulk = false;
    transfer->completion.status = status;
    transfer->completion.received = {};
    finish(channel, transfer);
  }
}

void RendezvousReceiver::finish(Channel& channel, Incoming* transfer) {
  channel.incoming.remove(transfer);
  if (!std::exchange(transfer->is_in_order, true)) channel.in_order.push_back(transfer);
  while (!channel.in_order.empty() && channel.in_order.front()->has_arrived()) {
    Incoming* done = channel.in_order.pop_front();
    completions_.received(done->completion);
    transfers_.release(done);
  }
}

}  // namespace sluice::message
