#include "stack/message/message_engine.hpp"

#include <new>
#include <utility>

namespace sluice::message {

static_assert(kEagerLimit == wire::kMaxEagerSize && kBufferedLimit == wire::kMaxWholeSize);

MessageEngine::MessageEngine(CompletionHandler& handler, Counters& counters, Transport& transport,
                             uint64_t first_offset)
    : counters_(counters),
      transport_(transport),
      first_offset_(first_offset),
      completions_(handler),
      initiator_(buffers_, completions_),
      send_buffer_(buffers_, completions_),
      sender_(send_buffer_, completions_, now_),
      receiver_(buffers_, completions_) {}

Channel& MessageEngine::open_channel(PeerId peer) {
  if (peer >= channels_.size()) channels_.resize(peer + 1);
  channels_[peer] = std::make_unique<Channel>(peer, transport_, buffers_, first_offset_);
  return *channels_[peer];
}

Status MessageEngine::send(Channel& channel, const Send& send) {
  if (!channel.life.is_peer_active()) [[unlikely]] {
    return channel.life.status();
  }
  if (channel.credit_due != 0) [[unlikely]]
    put_credit(channel);
  const size_t size = send.payload.size();
  const uint8_t flags =
      (send.envelope.has_data ? wire::kHasData : 0) | (send.envelope.untagged ? wire::kUntagged : 0);
  if (size > kEagerLimit || send.mode == SendMode::kDelivered || !channel.has_credit_for(size))
    return send_request(channel, send, flags);
  channel.credit -= static_cast<uint32_t>(credit_cost(size));
  std::byte* const place = channel.place_for(sizeof(wire::EagerRecord) + size);
  new (place) wire::EagerRecord{.flags = flags,
                                .size = static_cast<uint16_t>(size),
                                .tag = send.envelope.tag,
                                .data = send.envelope.data};
  copy_bytes(place + sizeof(wire::EagerRecord), send.payload);
  counters_.tx_messages++;
  if (send.mode == SendMode::kArrived && !channel.outbox.empty()) [[unlikely]] {
    channel.unacked_sends.push_back(unacked_sends_.acquire({channel.outbox.end(), send.ticket}));
  } else if (send.mode != SendMode::kInject) {
    completions_.sent(send.ticket, Status::kOk, channel.peer);
  }
  return Status::kOk;
}

Status MessageEngine::send_request(Channel& channel, const Send& send, uint8_t flags) {
  const size_t size = send.payload.size();
  const bool is_standard = send.mode == SendMode::kInject || send.mode == SendMode::kNormal;
  if (!is_standard || size > kBufferedLimit) {
    send_with_grants(channel, send, flags);
  } else if (channel.has_credit_for(size)) {
    sender_.send_whole(channel, send, flags);
    if (send.mode == SendMode::kNormal) completions_.sent(send.ticket, Status::kOk, channel.peer);
  } else if (!send_without_credit(channel, send, flags)) {
    return Status::kAgain;
  }
  counters_.tx_messages++;
  return Status::kOk;
}

void MessageEngine::send_with_grants(Channel& channel, const Send& send, uint8_t flags) {
  if (send.mode == SendMode::kArrived && send.payload.size() <= kEagerLimit) {
    flags |= wire::kStarved;
    counters_.credit_stalls++;
  }
  const size_t part =
      send.mode == SendMode::kNormal ? channel.transport->unscheduled_part(send.payload.size()) : 0;
  // Bytes that are queued already keep the path busy until the grant comes.
  sender_.wait_for_grants(channel, send, flags, channel.unacked() < kBufferedLimit ? part : 0);
}

// False for an inject that finds no room.
bool MessageEngine::send_without_credit(Channel& channel, const Send& send, uint8_t flags) {
  const size_t size = send.payload.size();
  // Earlier copies show that the peer is behind, so that waiting for it is unlikely to pay.
  const bool copies = (size <= kEagerLimit || channel.copies > 0) && send_buffer_.has_room(size);
  if (!copies && send.mode == SendMode::kInject) {
    send_buffer_.on_refused(channel.peer);
    return false;
  }
  counters_.credit_stalls++;
  Outgoing& transfer = sender_.wait_for_credit(channel, send, flags);
  copies ? send_buffer_.copy(channel, transfer) : send_buffer_.defer_copy(channel, transfer);
  if (copies && send.mode == SendMode::kNormal) completions_.sent(send.ticket, Status::kOk, channel.peer);
  return true;
}

Status MessageEngine::receive(const Receive& receive) {
  if (receive.multi_recv) [[unlikely]] {
    receive_multi(receive);
  } else if (Unexpected* message = unexpected_.take(receive.selector)) {
    deliver(receive, message);
  } else {
    return post(receive);
  }
  return Status::kOk;
}

void MessageEngine::receive_multi(Receive receive) {
  while (Unexpected* message = unexpected_.take(receive.selector)) {
    const Receive part = split_off(receive, message->info.size);
    const bool ended = receive.multi_recv->ended;
    deliver(part, message);
    if (ended) return;
  }
  if (const Status status = post(receive); status != Status::kOk) completions_.withdrawn(receive, status);
}

Status MessageEngine::post(const Receive& receive) {
  if (const Status status = check_alive(receive.selector); status != Status::kOk) return status;
  posted_count(receive.selector.peer)++;
  posted_.add(receive, now_);
  return Status::kOk;
}

Status MessageEngine::access(Channel& channel, const Access& access) {
  return channel.life.is_peer_active() ? initiator_.start(channel, access) : channel.life.status();
}

Status MessageEngine::check_alive(const Selector& selector) {
  if (selector.peer == kAnyPeer) return has_lost_a_peer_ ? Status::kPeerLost : Status::kOk;
  const LifeCycle& life = channel(selector.peer).life;
  if (life.is_peer_active()) [[likely]]
    return Status::kOk;
  if (life.is_lost()) return Status::kPeerLost;
  closed_and_named_.insert(selector.peer);
  return Status::kOk;
}

Status MessageEngine::probe(const Selector& selector, MessageInfo& found, void* claim) {
  Unexpected* taken = claim ? unexpected_.take(selector) : nullptr;
  const Unexpected* message = claim ? taken : unexpected_.find(selector);
  probing_ = message == nullptr;
  if (!message) {
    note_failed_probe(selector);
    return check_alive(selector) == Status::kOk ? Status::kNoMessage : Status::kPeerLost;
  }
  probed_at_ = kLongAgo;
  found = message->info;
  if (taken) unexpected_.claim(taken, claim);
  return Status::kOk;
}

Status MessageEngine::receive_claimed(MutableBytes buffer, Ticket ticket) {
  Unexpected* message = unexpected_.take_claimed(ticket.context);
  if (!message) return Status::kNoMessage;
  deliver(
      {{message->info.peer, message->info.envelope.tag, 0, message->info.envelope.untagged}, buffer, ticket},
      message);
  return Status::kOk;
}

bool MessageEngine::cancel(void* context) {
  const std::optional<Receive> receive = posted_.take_by_context(context);
  if (!receive) return false;
  posted_count(receive->selector.peer)--;
  completions_.withdrawn(*receive, Status::kCancelled);
  return true;
}

bool MessageEngine::is_receiving(const void* context) const {
  return std::ranges::any_of(channels_, [&](const auto& channel) {
    return channel && RendezvousReceiver::holds(*channel, context);
  });
}

std::optional<PeerId> MessageEngine::closed_but_awaited() {
  std::erase_if(closed_and_named_, [&](PeerId peer) { return channel(peer).posted == 0; });
  return closed_and_named_.empty() ? std::nullopt : std::optional(*closed_and_named_.begin());
}

bool MessageEngine::waits_for(const Channel& channel) const {
  return channel.posted > 0 || posted_for_any_peer_ > 0 || probing_ || closing_ || !channel.starved.empty() ||
         !channel.outgoing.empty() || !channel.unacked_sends.empty() || channel.awaits_peer() ||
         (regions_ && !regions_->empty());
}

void MessageEngine::deliver(const Receive& receive, Unexpected* message) {
  Channel& source = *channels_[message->info.peer];
  source.unexpected--;
  if (message->payload) {
    deliver_eager(source, receive, message->info, message->payload.get());
  } else {
    receiver_.accept(source, outcome_of(receive, message->info), message->request);
    if (source.credit_due != 0)
      on_credit_due(source, std::min<uint64_t>(message->info.size, wire::kMaxUnscheduled));
  }
  put_urgent_credit(source);  // a program that works off a backlog need not poll
  unexpected_.release(message);
}

void MessageEngine::deliver_eager(Channel& channel, const Receive& receive, const MessageInfo& message,
                                  const std::byte* payload) {
  const Completion outcome = outcome_of(receive, message);
  copy_bytes(outcome.received.data(), {payload, outcome.received.size()});
  receiver_.complete_in_order(channel, outcome);
  channel.credit_due += channel.account.on_consumed(credit_cost(message.size));
  if (channel.credit_due != 0) on_credit_due(channel, message.size);
}

// Credit rides on the next message to the peer, unless the peer may need it sooner.
[[gnu::noinline]] void MessageEngine::on_credit_due(Channel& channel, uint64_t message_size) {
  if (!channel.account.is_urgent(channel.credit_due, channel.pipe) || !channel.life.is_open()) return;
  channel.credit_due += channel.account.on_message(credit_cost(message_size), budget_);
  if (!channel.transport->puts_credit_later(channel)) put_credit(channel);
}

void MessageEngine::put_urgent_credit(Channel& channel) {
  if (channel.credit_due != 0 && channel.account.is_urgent(channel.credit_due, channel.pipe))
    put_credit(channel);
}

void MessageEngine::put_credit(Channel& channel) {
  // A peer that has said BYE may be gone, unless we wait for its bytes.
  const bool is_wanted = channel.life.is_open() || (channel.life.may_send() && channel.is_receiving());
  if (channel.credit_due == 0 || !is_wanted) return;
  channel.put(wire::CreditRecord{.amount = std::exchange(channel.credit_due, 0)});
  channel.wake();
}

void MessageEngine::read(const Channel& channel, wire::Lane lane, Range range, std::byte* out) {
  if (lane == wire::Lane::kOrdered) {
    copy_bytes(out, channel.outbox.view(range));
  } else {
    RendezvousSender::read(channel, range, out);
  }
}

void MessageEngine::on_acked(Channel& channel, uint64_t ordered_acked, uint64_t bulk_acked) {
  if (ordered_acked > channel.outbox.begin() || bulk_acked > channel.bulk_out.begin) traffic_++;
  if (ordered_acked > channel.outbox.begin()) channel.outbox.drop_below(ordered_acked);
  if (!channel.held_requests.empty()) [[unlikely]]
    sender_.on_outbox_drained(channel);
  if (!channel.unacked_sends.empty()) [[unlikely]]
    complete_acked_sends(channel, ordered_acked, Status::kOk);
  if (bulk_acked > channel.bulk_out.begin) sender_.on_acked(channel, bulk_acked);
}

void MessageEngine::complete_acked_sends(Channel& channel, uint64_t contiguous_end, Status status) {
  while (!channel.unacked_sends.empty() && channel.unacked_sends.front()->end <= contiguous_end) {
    UnackedSend* send = channel.unacked_sends.pop_front();
    completions_.sent(send->ticket, status, channel.peer);
    unacked_sends_.release(send);
  }
}

bool MessageEngine::on_data(Channel& channel, wire::Lane lane, uint64_t offset, Bytes bytes,
                            uint64_t contiguous_end) {
  traffic_++;
  if (lane == wire::Lane::kOrdered) {
    return channel.inbox.read(offset, bytes, contiguous_end,
                              [&](const std::byte* record) { return on_record(channel, record); });
  }
  receiver_.on_bulk(channel, offset, bytes, contiguous_end);
  return true;
}

bool MessageEngine::on_record(Channel& channel, const std::byte* record) {
  const auto type = load<wire::RecordType>(record);
  if (!channel.life.is_peer_active() && (type != wire::RecordType::kData || channel.life.is_disconnected()))
      [[unlikely]]
    return false;
  switch (type) {
    [[likely]] case wire::RecordType::kEager:
      return on_eager(channel, record);
    case wire::RecordType::kRequest: on_request(channel, load<wire::RequestRecord>(record)); return true;
    case wire::RecordType::kGrant:
      channel.wake();
      return sender_.on_grant(channel, load<wire::GrantRecord>(record));
    case wire::RecordType::kData: return on_unscheduled(channel, record);
    case wire::RecordType::kPull: return sender_.on_pull(channel, load<wire::PullRecord>(record));
    case wire::RecordType::kCredit: on_credit(channel, load<wire::CreditRecord>(record)); return true;
    case wire::RecordType::kAccess:
      channel.use = Channel::Use::kOperations;
      return serve(channel, load<wire::AccessRecord>(record), record + sizeof(wire::AccessRecord), regions_,
                   completions_);
    case wire::RecordType::kReply:
      return initiator_.on_reply(channel, load<wire::ReplyRecord>(record),
                                 record + sizeof(wire::ReplyRecord));
    case wire::RecordType::kSurvey: {
      const auto head = load<wire::SurveyRecord>(record);
      channel.note_use(Channel::Use::kSurveys);
      if (on_survey_record) on_survey_record(channel.peer, head, {record + sizeof head, head.size});
      return true;
    }
    case wire::RecordType::kBye: on_bye(channel); return true;
  }
  return false;
}

const Receive* MessageEngine::take_posted(Channel& channel, const MessageInfo& message) {
  counters_.rx_messages++;
  channel.use = Channel::Use::kOperations;
  const Receive* match = posted_.take_match(message);
  if (!match) {
    counters_.unexpected_messages++;
    channel.unexpected++;
  } else if (!match->multi_recv || match->multi_recv->ended) {
    (match->selector.peer == kAnyPeer ? posted_for_any_peer_ : channel.posted)--;
  }
  return match;
}

[[gnu::flatten]] bool MessageEngine::on_eager(Channel& channel, const std::byte* eager) {
  const auto record = load<wire::EagerRecord>(eager);
  if (!channel.account.spend(credit_cost(record.size))) return false;
  const MessageInfo message = info_of(channel.peer, record);
  if (const Receive* match = take_posted(channel, message)) {
    deliver_eager(channel, *match, message, eager + sizeof record);
  } else {
    keep_unexpected(channel, eager);
  }
  return true;
}

[[gnu::noinline]] void MessageEngine::keep_unexpected(const Channel& channel, const std::byte* eager) {
  const auto record = load<wire::EagerRecord>(eager);
  unexpected_.add({.info = info_of(channel.peer, record),
                   .payload = buffers_.copy_of({eager + sizeof record, record.size})});
}

void MessageEngine::on_request(Channel& channel, const wire::RequestRecord& record) {
  const Announcement request{record.transfer, record.unscheduled_kib, (record.flags & wire::kStarved) != 0};
  if (request.is_starved && (record.size <= kBufferedLimit || !receiver_.is_crowded())) on_starved(channel);
  const MessageInfo message = info_of(channel.peer, record);
  if (const Receive* match = take_posted(channel, message)) {
    receiver_.accept(channel, outcome_of(*match, message), request);
  } else {
    unexpected_.add({.info = message, .request = request});
  }
}

bool MessageEngine::on_unscheduled(Channel& channel, const std::byte* data) {
  const auto record = load<wire::DataRecord>(data);
  if (!receiver_.on_unscheduled(channel, record, data + sizeof record)) return false;
  if ((record.flags & wire::kStarved) && channel.life.is_open()) on_starved(channel);
  if (channel.credit_due != 0) on_credit_due(channel, record.total);
  return true;
}

void MessageEngine::on_starved(Channel& channel) {
  channel.credit_due += channel.account.on_starved(budget_, channel.pipe);
  put_credit(channel);
}

void MessageEngine::on_credit(Channel& channel, const wire::CreditRecord& record) {
  channel.credit += record.amount;
  // Once closing, the buffer of an open send is read only if a receive asks for it.
  if (!channel.starved.empty()) sender_.on_credit(channel, closing_);
}

// The peer holds all that it granted, even if its last ack went missing. What it never matched, it never
// will.
void MessageEngine::on_bye(Channel& channel) {
  channel.life.on_bye_received();
  if (channel.posted > 0) closed_and_named_.insert(channel.peer);
  sender_.on_acked(channel, channel.bulk_out.end);
  sender_.fail(channel, Status::kPeerClosed);
  initiator_.fail(channel, Status::kPeerClosed);
  // It may have received these and be gone before an ack gets through.
  complete_acked_sends(channel, channel.outbox.end(), Status::kOk);
  channel.account.close(budget_);
}

template <class Wanted>
void MessageEngine::fail_posted(Wanted wanted) {
  posted_.take_all([&](const Receive& receive) { return wanted(receive.selector); },
                   [&](const Receive& receive) {
                     posted_count(receive.selector.peer)--;
                     completions_.withdrawn(receive, Status::kPeerLost);
                   });
}

void MessageEngine::on_disconnect(Channel& channel) {
  channel.life.on_disconnect();
  sender_.fail(channel, channel.life.status());
  receiver_.fail(channel, channel.life.status());
  initiator_.fail(channel, channel.life.status());
  complete_acked_sends(channel, channel.outbox.end(), channel.life.status());
  channel.outbox.drop_below(channel.outbox.end());
  channel.inbox.discard();
  channel.account.close(budget_);
  if (!channel.life.is_lost()) return;

  // A server must outlive its clients.
  if (!channel.of_other_job) has_lost_a_peer_ = !keeps_wildcards_;
  fail_posted([&](const Selector& selector) {
    return selector.peer == channel.peer || (selector.peer == kAnyPeer && has_lost_a_peer_);
  });
}

void MessageEngine::fail_wildcards(uint64_t tag, uint64_t ignore) {
  fail_posted([&](const Selector& selector) {
    return selector.peer == kAnyPeer && ((selector.tag ^ tag) & ~ignore) == 0;
  });
}

void MessageEngine::begin_close() {
  closing_ = true;
  completions_.shut();
  posted_.take_all([](const Receive&) { return true; },
                   [&](const Receive& receive) { posted_count(receive.selector.peer)--; });
}

void MessageEngine::close_channel(Channel& channel) {
  if (!channel.life.may_send() || channel.awaits_peer() || !channel.held_requests.empty()) return;
  channel.life.on_bye_sent();
  channel.put(wire::ByeRecord{});
  channel.wake();
}

}  // namespace sluice::message
