#include "stack/message/rendezvous/send_buffer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace sluice::message {
namespace {

// Several round trips of a cluster's network.
constexpr Duration kBetweenPasses = 100us;
constexpr Duration kBetweenPassesAtCap = 10ms;
// Also the most that one pass copies, as nothing else moves meanwhile.
constexpr uint64_t kGrowth = 1 << 20;

}  // namespace

std::string SendBuffer::full_text(std::string_view receiver) {
  return fmt::format(
      "a send to {} waits for its receive, as this rank already buffers {} MiB of unreceived messages; if "
      "the job hangs, post receives before sending so much",
      receiver, kCap >> 20);
}

void SendBuffer::copy(Channel& channel, Outgoing& transfer) {
  transfer.copy = buffers_.copy_of(transfer.payload);
  transfer.payload = {transfer.copy.get(), transfer.payload.size()};
  used_ += credit_cost(transfer.payload.size());
  channel.copies++;
}

void SendBuffer::release(Channel& channel, const Outgoing& transfer) {
  used_ -= credit_cost(transfer.payload.size());
  channel.copies--;
  drained_ = true;
  full_since_ = kNever;
  if (used_ < kUsualSize / 2) limit_ = kUsualSize;
}

void SendBuffer::defer_copy(Channel& channel, Outgoing& transfer) {
  transfer.deferred_copy = pool_.acquire({&channel, &transfer, pass_});
  deferred_.push_back(transfer.deferred_copy);
}

void SendBuffer::cancel_copy(Outgoing& transfer) {
  DeferredCopy* send = std::exchange(transfer.deferred_copy, nullptr);
  if (!send) return;
  deferred_.remove(send);
  pool_.release(send);
}

void SendBuffer::on_timer(Time now) {
  make_deferred_copies();
  pass_++;
  next_pass_ = now + kBetweenPasses;
  const DeferredCopy* oldest = deferred_.front();
  const bool lacks_room = oldest && !has_room(oldest->transfer->payload.size());
  const std::optional<PeerId> refused = std::exchange(refused_, std::nullopt);
  if (std::exchange(drained_, false) || (!lacks_room && !refused)) return;
  if (limit_ < kCap) {
    limit_ += kGrowth;
    return;
  }
  full_since_ = std::min(full_since_, now);
  full_for_ = lacks_room ? oldest->channel->peer : *refused;
  next_pass_ = now + kBetweenPassesAtCap;
}

// Those that have waited from one pass to the next.
void SendBuffer::make_deferred_copies() {
  for (const uint64_t most = used_ + kGrowth; used_ < most && !deferred_.empty();) {
    const auto [channel, transfer, pass, hook] = *deferred_.front();
    if (pass == pass_ || !has_room(transfer->payload.size())) return;
    cancel_copy(*transfer);
    copy(*channel, *transfer);
    completions_.sent(transfer->ticket, Status::kOk, channel->peer);
  }
}

}  // namespace sluice::message
