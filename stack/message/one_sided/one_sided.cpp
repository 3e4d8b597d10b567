#include "stack/message/one_sided/one_sided.hpp"

#include <algorithm>

namespace sluice::message {
namespace {

constexpr uint64_t kAccessPieceSize = wire::kMaxEagerSize;
constexpr size_t kMaxPendingInjects = 1024;

// Bounds what either end holds for one peer, and how long a message waits behind a large operation.
uint64_t most_unanswered(const Channel& channel) {
  return std::clamp<uint64_t>(kPipesAllowed * channel.pipe, 512 << 10, 16 << 20);
}

uint64_t size_of(const Access& access) { return std::max(access.source.size(), access.result.size()); }
uint64_t piece_at(const Access& access, uint64_t offset) {
  return std::min(size_of(access) - offset, kAccessPieceSize);
}

// How many bytes a record of this shape carries. Empty if no record has that shape.
std::optional<size_t> payload_size(const wire::AccessRecord& record) {
  switch (static_cast<Access::Kind>(record.kind)) {
    case Access::Kind::kWrite: return record.length;
    case Access::Kind::kRead: return 0;
    case Access::Kind::kAtomic: {
      const auto op = static_cast<Operator>(record.op);
      const size_t element = element_size(static_cast<Datatype>(record.datatype), op);
      if (element == 0 || record.length % element != 0 || record.total > kMaxAtomicSize) return std::nullopt;
      return op == Operator::kRead ? 0 : compares(op) ? 2 * record.length : record.length;
    }
  }
  return std::nullopt;
}

}  // namespace

Status Initiator::start(Channel& channel, const Access& access) {
  if (access.inject && channel.access_count >= kMaxPendingInjects) return Status::kAgain;
  PendingAccess* pending = pool_.acquire({access});
  channel.accesses.push_back(pending);
  channel.access_count++;
  if (!channel.next_to_issue) channel.next_to_issue = pending;
  issue(channel);
  if (access.inject && channel.next_to_issue) {
    pending->copy = buffers_.acquire(access.source.size() + access.compare.size());
    copy_bytes(pending->copy.get(), access.source);
    copy_bytes(pending->copy.get() + access.source.size(), access.compare);
    pending->access.source = {pending->copy.get(), access.source.size()};
    pending->access.compare = {pending->copy.get() + access.source.size(), access.compare.size()};
  }
  return Status::kOk;
}

void Initiator::issue(Channel& channel) {
  while (channel.next_to_issue && channel.unanswered < most_unanswered(channel)) {
    PendingAccess& pending = *channel.next_to_issue;
    const Access& access = pending.access;
    const uint64_t length = piece_at(access, pending.issued);
    const Bytes source = access.source.empty() ? Bytes{} : access.source.subspan(pending.issued, length);
    const auto flags = static_cast<uint8_t>((access.has_data ? wire::kHasData : 0) |
                                            (access.result.empty() ? 0 : wire::kFetch));
    channel.put(wire::AccessRecord{.flags = flags,
                                   .size = static_cast<uint16_t>(source.size() + access.compare.size()),
                                   .kind = static_cast<uint8_t>(access.kind),
                                   .op = static_cast<uint8_t>(access.op),
                                   .datatype = static_cast<uint8_t>(access.datatype),
                                   .length = static_cast<uint32_t>(length),
                                   .key = access.key,
                                   .address = access.address,
                                   .total = size_of(access),
                                   .offset = pending.issued,
                                   .data = access.data},
                source);
    copy_bytes(channel.outbox.append(access.compare.size()), access.compare);
    channel.unanswered += credit_cost(length);
    pending.issued += length;
    if (pending.issued == size_of(access)) channel.next_to_issue = channel.accesses.next(&pending);
  }
}

bool Initiator::on_reply(Channel& channel, const wire::ReplyRecord& reply, const std::byte* payload) {
  if (channel.unanswered == 0) return false;
  PendingAccess& pending = *channel.accesses.front();
  const Access& access = pending.access;
  const uint64_t length = piece_at(access, pending.answered);
  const bool refused = (reply.flags & wire::kRefused) != 0;
  if (reply.size != (refused || access.result.empty() ? 0 : length)) return false;
  if (reply.size > 0) copy_bytes(&access.result[pending.answered], {payload, reply.size});
  pending.refused |= refused;
  pending.answered += length;
  channel.unanswered -= credit_cost(length);
  if (pending.answered == size_of(access)) finish(channel, pending.refused ? Status::kRefused : Status::kOk);
  if (channel.next_to_issue) {
    issue(channel);
    channel.wake();
  }
  return true;
}

void Initiator::fail(Channel& channel, Status status) {
  channel.next_to_issue = nullptr;
  channel.unanswered = 0;
  while (!channel.accesses.empty()) finish(channel, status);
}

void Initiator::finish(Channel& channel, Status status) {
  PendingAccess* pending = channel.accesses.pop_front();
  channel.access_count--;
  completions_.accessed(
      {pending->access.ticket, status, {.peer = channel.peer, .size = size_of(pending->access)}});
  pool_.release(pending);
}

bool serve(Channel& channel, const wire::AccessRecord& record, const std::byte* payload,
           const Regions* regions, Completions& completions) {
  if (record.length > kAccessPieceSize || record.offset > record.total ||
      record.length > record.total - record.offset || payload_size(record) != size_t{record.size}) {
    return false;
  }
  // Nothing may follow our BYE, which fails the operation at its initiator.
  if (!channel.life.may_send()) return true;
  const auto kind = static_cast<Access::Kind>(record.kind);
  const auto op = static_cast<Operator>(record.op);
  const bool fetches = (record.flags & wire::kFetch) != 0;
  // Each piece is checked for the whole operation, so that one which is partly out of bounds writes nothing.
  const auto whole = regions ? regions->find(record.key, record.address, record.total, fetches,
                                             kind == Access::Kind::kWrite || record.size > 0)
                             : std::nullopt;
  channel.wake();
  if (!whole) {
    channel.put(wire::ReplyRecord{.flags = wire::kRefused});
    return true;
  }
  const MutableBytes piece = whole->subspan(record.offset, record.length);
  const Bytes fetched = fetches ? piece : Bytes{};
  channel.put(wire::ReplyRecord{.size = static_cast<uint16_t>(fetched.size())}, fetched);
  if (kind == Access::Kind::kWrite) copy_bytes(piece.data(), {payload, piece.size()});
  if (kind == Access::Kind::kAtomic)
    apply(static_cast<Datatype>(record.datatype), op, piece, payload, payload + record.size / 2);
  if ((record.flags & wire::kHasData) != 0 && record.offset + record.length == record.total) {
    completions.signalled({.message = {channel.peer, {.data = record.data, .has_data = true}, record.total},
                           .received = *whole});
  }
  return true;
}

}  // namespace sluice::message
