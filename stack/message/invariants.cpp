// What must hold in the message layer; see base/invariant.hpp.
#include "base/invariant.hpp"
#include "stack/message/message_engine.hpp"

namespace sluice::message {

// What all channels hold of the engine's pools and budgets.
struct Holdings {
  size_t outgoing = 0;
  size_t requests = 0;
  size_t send_extents = 0;
  size_t deferred_copies = 0;
  uint64_t copied_bytes = 0;
  size_t incoming = 0;
  size_t awaiting_data = 0;
  size_t receive_extents = 0;
  size_t senders = 0;
  size_t unacked_sends = 0;
  size_t accesses = 0;
  size_t posted = 0;
  uint64_t credit_growth = 0;
};

namespace {

// Grants lay out the bulk lane without a gap. An extent stays until all of it has crossed.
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
  for (const Outgoing& transfer : channel.starved) {
    // A send that lacks credit has been copied, or waits to be.
    SLUICE_INVARIANT(transfer.is_whole && (transfer.deferred_copy == nullptr) == (transfer.copy != nullptr));
    held.outgoing++;
    if (transfer.deferred_copy) held.deferred_copies++;
    if (!transfer.copy) continue;
    copies++;
    held.copied_bytes += credit_cost(transfer.payload.size());
  }
  SLUICE_INVARIANT(channel.copies == copies);
  for (const Outgoing& transfer : channel.outgoing) {
    SLUICE_INVARIANT(!transfer.is_whole && !transfer.deferred_copy && !transfer.copy);
    held.outgoing++;
  }
  SLUICE_INVARIANT(channel.open_sends == channel.starved.count() + channel.outgoing.count());
  // Held requests leave as the outbox is acknowledged.
  SLUICE_INVARIANT(channel.held_requests.empty() || !channel.outbox.empty());
  held.requests += channel.held_requests.count();
  held.send_extents += check_extents(channel.send_extents, channel.bulk_out);

  uint64_t end = channel.outbox.begin();
  for (const UnackedSend& send : channel.unacked_sends) {
    SLUICE_INVARIANT(end < send.end && send.end <= channel.outbox.end());
    end = send.end;
    held.unacked_sends++;
  }
}

// Each receive that needs bulk bytes waits for a grant, or has its last extent in the lane.
void check_grants(const Channel& channel, Holdings& held) {
  size_t in_bulk = channel.grants.check_invariants();
  for (const ReceiveExtent& extent : channel.receive_extents) {
    if (!extent.completes) continue;
    SLUICE_INVARIANT(extent.completes->awaits_bulk && extent.completes->ungranted.empty());
    in_bulk++;
  }
  // A receive that still needs grants has some under way, whose arrival brings the next.
  SLUICE_INVARIANT((in_bulk == 0) == channel.receive_extents.empty());
  for (const Incoming& transfer : channel.incoming) in_bulk -= transfer.awaits_bulk ? 1 : 0;
  SLUICE_INVARIANT(in_bulk == 0);
  SLUICE_INVARIANT(channel.receive_extent_count == check_extents(channel.receive_extents, channel.bulk_in));
  held.receive_extents += channel.receive_extent_count;
  if (!channel.receive_extents.empty()) held.senders++;
}

// Returns the credit that the receives hold.
uint64_t check_receives(const Channel& channel, Holdings& held) {
  uint64_t credit = 0;
  for (const Incoming& transfer : channel.incoming) {
    SLUICE_INVARIANT(!transfer.has_arrived());
    SLUICE_INVARIANT(transfer.is_in_order == (transfer.completion.message.size <= kBufferedLimit));
    credit += transfer.unscheduled.credit;
    held.incoming++;
    if (transfer.awaits_data) held.awaiting_data++;
  }
  // A receive whose bytes are there waits only behind a message whose send may have completed.
  SLUICE_INVARIANT(channel.in_order.empty() || !channel.in_order.front()->has_arrived());
  for (const Incoming& transfer : channel.in_order) held.incoming += transfer.has_arrived() ? 1 : 0;
  return credit;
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
  SLUICE_INVARIANT(channel.starved.empty() && channel.outgoing.empty() && channel.unacked_sends.empty() &&
                   channel.accesses.empty());
  if (!channel.life.is_disconnected()) return;
  SLUICE_INVARIANT(!channel.is_receiving() && channel.outbox.empty());
  SLUICE_INVARIANT(!channel.life.is_lost() || channel.posted == 0);
}

}  // namespace

// Credit is never made or lost: the peer holds it, a stored message takes it up, or it is about to go back.
uint64_t CreditAccount::check_invariants(uint64_t stored) const {
  SLUICE_INVARIANT(peer_holds_ + stored + consumed_ == window_);
  SLUICE_INVARIANT(kInitialCredit <= window_ && window_ <= kMaxCreditOnLongPath);
  return window_ - kInitialCredit;
}

void SendBuffer::check_invariants(const Holdings& held) const {
  SLUICE_INVARIANT(used_ == held.copied_bytes && used_ <= limit_ && limit_ <= kCap);
  SLUICE_INVARIANT(pool_.in_use() == held.deferred_copies && deferred_.count() == held.deferred_copies);
}

void RendezvousSender::check_invariants(const Holdings& held) const {
  SLUICE_INVARIANT(transfers_.in_use() == held.outgoing && extents_.in_use() == held.send_extents);
  SLUICE_INVARIANT(by_id_.empty() == (held.outgoing == 0) && held_.in_use() == held.requests);
}

void RendezvousReceiver::check_invariants(const Holdings& held) const {
  SLUICE_INVARIANT(transfers_.in_use() == held.incoming && extents_.in_use() == held.receive_extents);
  SLUICE_INVARIANT(senders_ == held.senders && awaiting_data_.empty() == (held.awaiting_data == 0));
}

void RendezvousReceiver::add_early_credit(std::vector<uint64_t>& by_peer) const {
  size_t count = 0;
  early_.for_each([&](const EarlyData& early) {
    by_peer.at(early.keyed.key.peer) += early.unscheduled.credit;
    count++;
  });
  SLUICE_INVARIANT(early_pool_.in_use() == count);
}

size_t GrantQueue::check_invariants() const {
  SLUICE_INVARIANT(by_size_.count() == by_age_.count());
  return by_age_.count();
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
  std::vector<uint64_t> early(channels_.size());
  receiver_.add_early_credit(early);
  Holdings held{.posted = posted_for_any_peer_};
  for (const auto& channel : channels_) {
    if (!channel) continue;
    check_sends(*channel, held);
    check_grants(*channel, held);
    const uint64_t spent =
        check_receives(*channel, held) + stored[channel->peer].credit + early[channel->peer];
    check_accesses(*channel, held);
    check_life_cycle(*channel);
    SLUICE_INVARIANT(channel->unexpected == stored[channel->peer].messages);
    SLUICE_INVARIANT(channel->credit <= kMaxCreditOnLongPath);
    if (channel->life.is_peer_active()) held.credit_growth += channel->account.check_invariants(spent);
    held.posted += channel->posted;
  }
  SLUICE_INVARIANT(budget_.left + held.credit_growth == CreditBudget().left);
  SLUICE_INVARIANT(unacked_sends_.in_use() == held.unacked_sends);
  posted_.check_invariants(held.posted);
  send_buffer_.check_invariants(held);
  sender_.check_invariants(held);
  receiver_.check_invariants(held);
  initiator_.check_invariants(held);
}

}  // namespace sluice::message
