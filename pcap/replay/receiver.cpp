#include "pcap/replay/receiver.hpp"

#include <fmt/core.h>

namespace sluice::replay {
namespace {

constexpr PeerId kSender = 1;

// Far above what a receiver grants at once. They bound the memory when a capture lacks a bulk frame.
constexpr uint64_t kMaxGrantedBytes = 64 << 20;
constexpr size_t kMaxPieces = 1024;

// An identity serves only the handshake, which a replay leaves out.
void no_randomness(MutableBytes bytes) { std::ranges::fill(bytes, std::byte{}); }

bool is_last(const wire::GrantRecord& grant) { return (grant.flags & wire::kLast) != 0; }

}  // namespace

Receiver::Receiver(const security::LinkSecrets& link, Tally& tally, Listener& listener)
    : tally_(tally),
      listener_(listener),
      peer_(link.peer),
      config_{.local = link.local,
              .max_packet = wire::kMaxPacket,
              .encrypt = link.encrypt,
              .report = [this](std::string_view line) { remark(line); }},
      identity_(link.local, link.encrypt, "", no_randomness),
      engine_(*this, tally.counters, *this, 0),
      channel_(engine_.channel(kSender)),
      context_{
          {config_, engine_, tally.counters}, identity_, {.counters = tally.counters, .is_replay = true}},
      connection_(context_, channel_, link.peer, link.receive_connection),
      eager_buffer_(kEagerLimit) {
  engine_.set_witness(*this);
  connection_.open_with({link.send, link.receive, {link.send_connection, wire::kMaxPacket}});
  take_eager_messages();
}

void Receiver::on_packet(MutableBytes frame, Time now) {
  connection_.on_packet(wire::PacketView(frame), frame, {now});
  take_eager_messages();
  follow_grants();
  channel_.outbox.drop_below(channel_.outbox.end());  // credit that nobody will fetch
}

// Ends with a receive posted for each kind, unless the peer is lost. They can share the buffer, as a message
// is done with in its completion.
void Receiver::take_eager_messages() {
  for (const bool untagged : {false, true}) {
    bool& is_posted = is_posted_[untagged ? 1 : 0];
    while (!std::exchange(is_posted, true)) {
      engine_.receive(
          {{.ignore = ~uint64_t{0}, .untagged = untagged}, eager_buffer_, {.context = &is_posted}});
    }
  }
}

bool Receiver::on_one_sided(Bytes record) {
  if (load<wire::RecordType>(record.data()) == wire::RecordType::kReply) {
    const auto reply = load<wire::ReplyRecord>(record.data());
    listener_.on_reply(peer_, config_.local, reply, digest_of(record.subspan(sizeof reply)));
    return true;
  }
  const auto access = load<wire::AccessRecord>(record.data());
  if (static_cast<Access::Kind>(access.kind) > Access::Kind::kAtomic) return false;
  listener_.on_access(peer_, config_.local, access, digest_of(record.subspan(sizeof access)));
  return true;
}

void Receiver::on_request(const MessageInfo& message, uint64_t transfer) {
  if (!transfers_.emplace(transfer, Transfer{message_of(message, true)}).second) {
    remark(fmt::format("a second request has the transfer id {}, and is left out", transfer));
  }
}

bool Receiver::on_grant(const wire::GrantRecord& grant) {
  if (other_end_->channel_.gone) return true;
  other_end_->grants_.push_back(grant);
  return other_end_->follow_grants();
}

// A grant may have to wait for its request, as a mirror port can show the two directions out of step.
bool Receiver::follow_grants() {
  while (!grants_.empty() && !channel_.gone) {
    const wire::GrantRecord grant = grants_.front();
    const auto found = transfers_.find(uint64_t{grant.transfer});
    if (found == transfers_.end()) break;
    Transfer& transfer = found->second;
    if (transfer.fully_granted || grant.size > transfer.message.size - transfer.granted) return false;
    if (pieces_.size() == kMaxPieces || channel_.bulk_in.size() + grant.size > kMaxGrantedBytes) break;
    grants_.pop_front();
    if (!transfer.digest) transfer.digest = std::make_unique<Digest>();
    transfer.granted += grant.size;
    transfer.fully_granted = is_last(grant);
    pieces_.push_back({grant, std::make_unique_for_overwrite<std::byte[]>(grant.size)});
    engine_.expect(channel_, {.received = {pieces_.back().bytes.get(), grant.size}});
  }
  return true;
}

void Receiver::on_received(const Completion& completion) {
  const bool is_eager = completion.ticket.context != nullptr;
  if (is_eager) *static_cast<bool*>(completion.ticket.context) = false;
  if (completion.status != Status::kOk) return;
  if (!is_eager) return on_piece(completion.received);
  Message message = message_of(completion.message, false);
  message.received = completion.received.size();
  deliver(message, digest_of(completion.received));
}

void Receiver::on_piece(Bytes bytes) {
  const Piece piece = std::move(pieces_.front());
  pieces_.pop_front();
  const uint64_t id = piece.grant.transfer;
  Transfer& transfer = transfers_.at(id);
  transfer.digest->add(bytes);
  transfer.message.received += bytes.size();
  if (!is_last(piece.grant)) return;
  deliver(transfer.message, transfer.digest->finish());
  transfers_.erase(id);
}

void Receiver::deliver(Message message, uint64_t digest) {
  message.digest = digest;
  tally_.messages++;
  listener_.on_delivered(message);
}

Message Receiver::message_of(const MessageInfo& info, bool is_rendezvous) const {
  return {peer_, config_.local, info.envelope, is_rendezvous, info.size};
}

void Receiver::finish() {
  for (const auto& [id, transfer] : transfers_) {
    listener_.on_unfinished(transfer.message, transfer.digest != nullptr);
  }
  if (!channel_.inbox.empty()) {
    remark(
        fmt::format("bytes of the ordered lane never came; its records from offset {} on are not delivered",
                    channel_.inbox.begin()));
  }
  if (!grants_.empty()) {
    remark(
        fmt::format("the grants from that for transfer {} on could not be followed, so their bulk frames "
                    "count as malformed",
                    uint64_t{grants_.front().transfer}));
  }
}

}  // namespace sluice::replay
