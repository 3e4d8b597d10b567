// What must hold in the message layer; see base/invariant.hpp.
#include "base/invariant.hpp"
#include "stack/message/message_engine.hpp"

namespace sluice::message {

// What all channels hold of the engine's pools and budgets.
struct Holdings {
  size_t outgoing = 0;
  size_t send_extents = 0;
  size_t deferred_copies = 0;
  uint64_t copied_bytes = 0;
  size_t incoming = 0;
  size_t receive_extents = 0;
  size_t senders = 0;
  size_t arriving = 0;
  size_t accesses = 0;
  size_t posted = 0;
  uint64_t credit_growth = 0;
};

namespace {

// Grants lay out the bulk lane without a gap. An extent stays until all of it has crossed, and the transfers
// complete in the order of their last extents.
template <class Extents>
size_t check_extents(const Extents& extents, Range lane) {
  size_t count = 0;
  uint64_t end = extents.empty() ? lane.end : extents.front()->range.begin;
  SLUICE_INVARIANT(extents.empty() || (end <= lane.begin && lane.begin < extents.front()->range.end));
  for (const auto& extent : extents) {
    SLUICE_INVARIANT(extent.range.begin == end);
    end = extent.range.end;
    count++;
  }
  SLUICE_INVARIANT(end == lane.end);
  return count;
}

void check_sends(const Channel& channel, Holdings& held) {
  uint32_t copies = 0;
  for (const Outgoing& transfer : channel.outgoing) {
    SLUICE_INVARIANT(transfer.granted <= transfer.payload.size());
    // Only a send that is neither matched nor complete waits to be copied.
    SLUICE_INVARIANT(!transfer.deferred_copy || (!transfer.copy && transfer.granted == 0));
    held.outgoing++;
    if (transfer.deferred_copy) held.deferred_copies++;
    if (!transfer.copy) continue;
    copies++;
    held.copied_bytes += credit_cost(transfer.payload.size());
  }
  SLUICE_INVARIANT(channel.copies == copies);
  held.send_extents += check_extents(channel.send_extents, channel.bulk_out);

  uint64_t end = channel.outbox.begin();
  for (const Arriving& send : channel.arriving) {
    SLUICE_INVARIANT(end < send.end && send.end <= channel.outbox.end());
    end = send.end;
    held.arriving++;
  }
}

// Receives are granted, and complete, in the order in which they matched.
void check_receives(const Channel& channel, Holdings& held) {
  const Incoming* next_to_complete = channel.incoming.front();
  for (const ReceiveExtent& extent : channel.receive_extents) {
    if (!extent.completes) continue;
    SLUICE_INVARIANT(extent.completes == next_to_complete);
    SLUICE_INVARIANT(extent.completes->granted == extent.completes->completion.received.size());
    next_to_complete = channel.incoming.next(extent.completes);
  }
  SLUICE_INVARIANT(channel.next_to_grant == next_to_complete);
  // A receive that still needs grants has some under way, whose arrival brings the next.
  SLUICE_INVARIANT(channel.is_receiving() == !channel.receive_extents.empty());
  SLUICE_INVARIANT(channel.receive_extent_count == check_extents(channel.receive_extents, channel.bulk_in));
  held.receive_extents += channel.receive_extent_count;
  if (channel.is_receiving()) held.senders++;

  // Eager messages complete after the newest message whose send may have completed.
  const Incoming* last_buffered = nullptr;
  for (const Incoming& transfer : channel.incoming) {
    if (transfer.completion.message.size <= kBufferedLimit) last_buffered = &transfer;
    SLUICE_INVARIANT(transfer.followers.empty() || last_buffered == &transfer);
    held.incoming += 1 + transfer.followers.count();
  }
  SLUICE_INVARIANT(channel.last_buffered == last_buffered);
}

// One-sided operations are issued, and answered, in the order in which they were started.
void check_accesses(const Channel& channel, Holdings& held) {
  bool is_waiting = false;
  for (const PendingAccess& pending : channel.accesses) {
    SLUICE_INVARIANT(pending.answered <= pending.issued);
    SLUICE_INVARIANT(pending.answered == 0 || &pending == channel.accesses.front());
    SLUICE_INVARIANT(!is_waiting || pending.issued == 0);
    is_waiting |= &pending == channel.next_to_issue;
  }
  SLUICE_INVARIANT(channel.access_count == channel.accesses.count());
  SLUICE_INVARIANT(channel.accesses.empty() == (channel.unanswered == 0));
  held.accesses += channel.access_count;
}

// No operation is left waiting for a peer that cannot complete it.
void check_life_cycle(const Channel& channel) {
  if (channel.life.is_peer_active()) return;
  SLUICE_INVARIANT(channel.outgoing.empty() && channel.arriving.empty() && channel.accesses.empty());
  if (!channel.life.is_disconnected()) return;
  SLUICE_INVARIANT(!channel.is_receiving() && channel.outbox.empty());
  SLUICE_INVARIANT(!channel.life.is_lost() || channel.posted == 0);
}

}  // namespace

// Credit is never made or lost: the peer holds it, a stored message takes it up, or it is about to go back.
uint64_t CreditAccount::check_invariants(uint64_t stored) const {
  SLUICE_INVARIANT(peer_holds_ + stored + consumed_ == window_);
  SLUICE_INVARIANT(kInitialCredit <= window_ && window_ <= kMaxCredit);
  return window_ - kInitialCredit;
}

void SendBuffer::check_invariants(const Holdings& held) const {
  SLUICE_INVARIANT(used_ == held.copied_bytes && used_ <= limit_ && limit_ <= kCap);
  SLUICE_INVARIANT(pool_.in_use() == held.deferred_copies && deferred_.count() == held.deferred_copies);
}

void RendezvousSender::check_invariants(const Holdings& held) const {
  SLUICE_INVARIANT(transfers_.in_use() == held.outgoing && extents_.in_use() == held.send_extents);
  SLUICE_INVARIANT(by_id_.empty() == (held.outgoing == 0));
}

void RendezvousReceiver::check_invariants(const Holdings& held) const {
  SLUICE_INVARIANT(transfers_.in_use() == held.incoming && extents_.in_use() == held.receive_extents);
  SLUICE_INVARIANT(senders_ == held.senders);
}

void Initiator::check_invariants(const Holdings& held) const {
  SLUICE_INVARIANT(pool_.in_use() == held.accesses);
}

void PostedReceives::check_invariants(size_t count) const {
  SLUICE_INVARIANT(pool_.in_use() == count && by_age_.count() == count);
}

std::vector<UnexpectedMessages::Share> UnexpectedMessages::check_invariants(size_t peers) const {
  std::vector<Share> shares(peers);
  size_t messages = 0;
  const auto add = [&](const Unexpected& message) {
    Share& share = shares.at(message.info.peer);
    share.messages += 1 + message.repeats;
    if (message.payload) share.credit += credit_cost(message.info.size);
    messages++;
  };
  for (const Unexpected& message : arrivals_) add(message);
  SLUICE_INVARIANT(size_ == messages);
  claimed_.for_each([&](const Entry& entry) { add(*entry.message); });
  SLUICE_INVARIANT(pool_.in_use() == messages);
  size_t entries = messages - size_;
  for (const Index& index : indexes_) entries += index.entries;
  SLUICE_INVARIANT(entry_pool_.in_use() == entries);
  return shares;
}

void MessageEngine::check_invariants() const {
  const std::vector<UnexpectedMessages::Share> stored = unexpected_.check_invariants(channels_.size());
  Holdings held{.posted = posted_for_any_peer_};
  for (const auto& channel : channels_) {
    if (!channel) continue;
    check_sends(*channel, held);
    check_receives(*channel, held);
    check_accesses(*channel, held);
    check_life_cycle(*channel);
    SLUICE_INVARIANT(channel->unexpected == stored[channel->peer].messages);
    SLUICE_INVARIANT(channel->credit <= kMaxCredit);
    if (channel->life.is_peer_active())
      held.credit_growth += channel->account.check_invariants(stored[channel->peer].credit);
    held.posted += channel->posted;
  }
  SLUICE_INVARIANT(budget_.left + held.credit_growth == CreditBudget().left);
  SLUICE_INVARIANT(arriving_.in_use() == held.arriving);
  posted_.check_invariants(held.posted);
  send_buffer_.check_invariants(held);
  sender_.check_invariants(held);
  receiver_.check_invariants(held);
  initiator_.check_invariants(held);
}

}  // namespace sluice::message
