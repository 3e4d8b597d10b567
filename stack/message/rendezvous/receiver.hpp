#pragma once

#include "base/pool.hpp"
#include "stack/message/channel.hpp"
#include "stack/message/completions.hpp"
#include "stack/wire/record.hpp"

namespace sluice::message {

// Receives what RendezvousSender sends. Credit that comes free is added to Channel::credit_due.
class RendezvousReceiver {
 public:
  RendezvousReceiver(BufferPool& buffers, Completions& completions)
      : buffers_(buffers), completions_(completions) {}

  void limit_grants_to(uint64_t bytes) { grant_cap_ = std::min(grant_cap_, bytes); }

  // A receive has matched the request.
  void accept(Channel& channel, const Completion& outcome, const Announcement& request);
  // Completes a receive whose bytes are all there. As on a stream, it never overtakes a matched message whose
  // send had completed before it was sent: Open MPI's windows take the answer to a flush to mean that the
  // data is in.
  void complete_in_order(Channel& channel, const Completion& outcome) {
    if (!channel.in_order.empty()) [[unlikely]]
      return follow(channel, outcome);
    completions_.received(outcome);
  }

  // So many peers are sending that each gets less in grants than a large message would send unscheduled.
  bool is_crowded() const;

  // False if the peer has broken the protocol.
  bool on_unscheduled(Channel& channel, const wire::DataRecord& record, const std::byte* payload);
  // The bytes lie within what was granted. All below `contiguous_end` have now arrived.
  void on_bulk(Channel& channel, uint64_t offset, Bytes bytes, uint64_t contiguous_end);
  // Where the lane's next bytes belong, to the end of their extent.
  static MutableBytes next_target(const Channel& channel);
  // Whether the receive with that context has matched a message of this peer, and is not complete.
  static bool holds(const Channel& channel, const void* context);

  void fail(Channel& channel, Status status);
  // Adds the credit that early data holds to its peer's entry.
  void add_early_credit(std::vector<uint64_t>& by_peer) const;
  void check_invariants(const Holdings& held) const;

 private:
  [[gnu::noinline]] void follow(Channel& channel, const Completion& outcome);
  void take_early_data(Channel& channel, Incoming& transfer);
  bool keep_early_data(Channel& channel, const wire::DataRecord& record, Bytes piece);
  void advance(Channel& channel);
  void grant(Channel& channel);
  void finish(Channel& channel, Incoming* transfer);

  BufferPool& buffers_;
  Completions& completions_;
  Pool<Incoming> transfers_;
  Pool<ReceiveExtent> extents_;
  Pool<EarlyData> early_pool_;
  KeyedQueues<Incoming> awaiting_data_;
  KeyedQueues<EarlyData> early_;
  // Against incast, senders share one cap on granted bytes. Each has its own part of it, so that one which
  // stalls holds up nobody else.
  uint64_t grant_cap_ = 1 << 20;
  uint32_t senders_ = 0;  // channels that have grants outstanding
};

}  // namespace sluice::message
