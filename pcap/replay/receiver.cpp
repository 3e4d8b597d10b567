#include "pcap/replay/receiver.hpp"

#include "base/format.hpp"
#include "stack/core/context.hpp"

namespace sluice::replay {
namespace {

constexpr PeerId kSender = 1;

// Far above what a receiver grants at once. They bound the memory when a capture lacks a bulk frame.
constexpr uint64_t kMaxGrantedBytes = 64 << 20;
constexpr size_t kMaxPieces = 1024;

bool is_last(const wire::GrantRecord& grant) { return (grant.flags & wire::kLast) != 0; }

}  // namespace

Receiver::Receiver(const security::LinkSecrets& link, ReceiveStats& stats, Listener& listener)
    : stats_(stats),
      listener_(listener),
      peer_(link.peer),
      local_(link.local),
      is_encrypted_(link.encrypt),
      keys_(link.receive, {}, link.encrypt) {}

void Receiver::on_packet(MutableBytes bytes, Time now) {
  Counters& counters = stats_.counters;
  if (has_given_up_) {
    counters.drop_closed++;
    return;
  }
  const wire::PacketView packet(bytes);
  if (!transport::Receiver::open(packet, bytes, keys_, counters) ||
      !lanes_.accepts(packet, {is_encrypted_, granted_end_}, counters))
    return;
  const std::optional<transport::Delivery> data = lanes_.on_packet(packet, {now}, counters);
  if (!data) return;
  if (data->lane == wire::Lane::kBulk) {
    on_bulk(data->offset, data->bytes);
  } else if (!records_.read(data->offset, data->bytes, lanes_.received(data->lane),
                            [this](const std::byte* record) { return on_record(record); })) {
    return give_up();
  }
  follow_grants();
}

bool Receiver::on_record(const std::byte* record) {
  const auto type = load<wire::RecordType>(record);
  if (saw_bye_ && type != wire::RecordType::kData) return false;
  const Bytes whole(record, wire::record_size(record));
  switch (type) {
    case wire::RecordType::kEager: on_eager(whole); break;
    case wire::RecordType::kRequest: on_request(load<wire::RequestRecord>(record)); break;
    case wire::RecordType::kGrant: return on_grant(load<wire::GrantRecord>(record));
    case wire::RecordType::kData: return on_unscheduled(whole);
    case wire::RecordType::kPull: other_end_->on_pulled(load<wire::PullRecord>(record).transfer); break;
    case wire::RecordType::kCredit:
    case wire::RecordType::kSurvey: break;
    case wire::RecordType::kAccess: return on_access(whole);
    case wire::RecordType::kReply:
      listener_.on_reply(peer_, local_, load<wire::ReplyRecord>(record),
                         digest_of(whole.subspan(sizeof(wire::ReplyRecord))));
      break;
    case wire::RecordType::kBye: saw_bye_ = true; break;
  }
  return true;
}

void Receiver::on_eager(Bytes record) {
  const auto eager = load<wire::EagerRecord>(record.data());
  Message message = message_of(message::info_of(kSender, eager), false);
  message.received = eager.size;
  deliver(message, digest_of(record.subspan(sizeof eager)));
}

void Receiver::on_request(const wire::RequestRecord& request) {
  const uint64_t id = request.transfer;
  const bool is_whole = wire::is_whole(request.unscheduled_kib, request.size);
  const uint32_t unscheduled = wire::unscheduled_size(request.unscheduled_kib, request.size);
  Transfer transfer{.message = message_of(message::info_of(kSender, request), !is_whole),
                    .unscheduled = unscheduled,
                    .granted = unscheduled,
                    .awaits_data = request.unscheduled_kib > 0,
                    .fully_granted = is_whole};
  if (!transfers_.emplace(id, std::move(transfer)).second) {
    remark(fmt::format("a second request has the transfer id {}, and is left out", id));
  }
}

bool Receiver::on_unscheduled(Bytes record) {
  const auto data = load<wire::DataRecord>(record.data());
  const auto found = transfers_.find(uint64_t{data.transfer});
  if (found == transfers_.end()) return false;
  Transfer& transfer = found->second;
  if (!transfer.awaits_data || data.total != transfer.unscheduled ||
      data.size > transfer.unscheduled - transfer.message.received)
    return false;
  transfer.add(record.subspan(sizeof data));
  transfer.awaits_data = transfer.message.received < transfer.unscheduled;
  if (transfer.awaits_data) return true;
  if (transfer.message.is_rendezvous) {
    finish_pieces();
  } else {
    deliver(transfer.message, transfer.digest->finish());
    transfers_.erase(found);
  }
  return true;
}

void Receiver::on_pulled(uint64_t id) {
  if (const auto found = transfers_.find(id); found != transfers_.end()) found->second.was_matched = true;
}

void Receiver::Transfer::add(Bytes bytes) {
  if (!digest) digest = std::make_unique<Digest>();
  digest->add(bytes);
  message.received += bytes.size();
}

// It lays out the bulk lane that runs the other way.
bool Receiver::on_grant(const wire::GrantRecord& grant) {
  if (other_end_->has_given_up_) return true;
  other_end_->grants_.push_back(grant);
  return other_end_->follow_grants();
}

bool Receiver::on_access(Bytes record) {
  const auto access = load<wire::AccessRecord>(record.data());
  if (static_cast<Access::Kind>(access.kind) > Access::Kind::kAtomic) return false;
  listener_.on_access(peer_, local_, access, digest_of(record.subspan(sizeof access)));
  return true;
}

// A grant may have to wait for its request, as a mirror port can show the two directions out of step.
bool Receiver::follow_grants() {
  while (!grants_.empty()) {
    const wire::GrantRecord grant = grants_.front();
    const auto found = transfers_.find(uint64_t{grant.transfer});
    if (found == transfers_.end()) break;
    Transfer& transfer = found->second;
    if (transfer.fully_granted || grant.size > transfer.message.size - transfer.granted) return false;
    const Range range{granted_end_, granted_end_ + grant.size};
    if (pieces_.size() == kMaxPieces || range.end - lanes_.received(wire::Lane::kBulk) > kMaxGrantedBytes)
      break;
    grants_.pop_front();
    transfer.was_matched = true;
    transfer.granted += grant.size;
    transfer.fully_granted = is_last(grant);
    granted_end_ = range.end;
    pieces_.push_back({grant, range, std::make_unique_for_overwrite<std::byte[]>(grant.size)});
    finish_pieces();  // it may be empty
  }
  return true;
}

void Receiver::on_bulk(uint64_t offset, Bytes bytes) {
  auto piece =
      std::ranges::partition_point(pieces_, [&](const Piece& each) { return each.range.end <= offset; });
  for (; !bytes.empty(); ++piece) {
    const size_t size = std::min<uint64_t>(bytes.size(), piece->range.end - offset);
    copy_bytes(piece->bytes.get() + (offset - piece->range.begin), bytes.first(size));
    bytes = bytes.subspan(size);
    offset += size;
  }
  finish_pieces();
}

void Receiver::finish_pieces() {
  for (; !pieces_.empty() && pieces_.front().range.end <= lanes_.received(wire::Lane::kBulk);
       pieces_.pop_front()) {
    const Piece& piece = pieces_.front();
    const uint64_t id = piece.grant.transfer;
    Transfer& transfer = transfers_.at(id);
    if (transfer.awaits_data) return;
    transfer.add({piece.bytes.get(), piece.range.size()});
    if (!is_last(piece.grant)) continue;
    deliver(transfer.message, transfer.digest->finish());
    transfers_.erase(id);
  }
}

// As the real end does.
void Receiver::give_up() {
  stats_.counters.drop_malformed++;
  has_given_up_ = true;
  records_.discard();
  if (!saw_bye_) {
    remark(core::lost_peer_text(to_string(peer_), core::kBrokeProtocol));
  } else if (!pieces_.empty()) {
    remark(core::closed_early_text(to_string(peer_)));
  }
}

void Receiver::deliver(Message message, uint64_t digest) {
  message.digest = digest;
  stats_.messages++;
  listener_.on_delivered(message);
}

Message Receiver::message_of(const MessageInfo& info, bool is_rendezvous) const {
  return {peer_, local_, info.envelope, is_rendezvous, info.size};
}

void Receiver::finish() {
  for (const auto& [id, transfer] : transfers_) {
    listener_.on_unfinished(transfer.message, transfer.was_matched);
  }
  if (records_.pending().size() > 0) {
    remark(
        fmt::format("bytes of the ordered lane never came; its records from offset {} on are not delivered",
                    records_.pending().begin));
  }
  if (!grants_.empty()) {
    remark(
        fmt::format("the grants from that for transfer {} on could not be followed, so their bulk frames "
                    "count as malformed",
                    uint64_t{grants_.front().transfer}));
  }
}

}  // namespace sluice::replay
