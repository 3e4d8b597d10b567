#pragma once

#include "base/pool.hpp"
#include "stack/message/channel.hpp"
#include "stack/message/completions.hpp"
#include "stack/message/send_buffer.hpp"
#include "stack/wire/record.hpp"

// A large message waits at its sender until the receiver has a buffer for it. The receiver's grants then lay
// out the bulk lane, so data packets need only an offset: no stale packet can meet a reused transfer id.
namespace sluice::message {

class RendezvousSender {
 public:
  RendezvousSender(SendBuffer& buffer, Completions& completions)
      : buffer_(buffer), completions_(completions) {}

  Outgoing& request(Channel& channel, const Send& send, uint8_t flags);

  // False if the grant fits no request.
  bool on_grant(Channel& channel, const wire::GrantRecord& grant);
  static void read(const Channel& channel, Range range, std::byte* out);
  // Where the lane's bytes lie, from `offset` to the end of its extent.
  static Bytes source(const Channel& channel, uint64_t offset);
  void on_acked(Channel& channel, uint64_t contiguous_end);

  // Ends every transfer to the peer that is not complete.
  void fail(Channel& channel, Status status);
  void check_invariants(const Holdings& held) const;

 private:
  void finish(Channel& channel, Outgoing* transfer, Status status);

  SendBuffer& buffer_;
  Completions& completions_;
  Pool<Outgoing> transfers_;
  Pool<SendExtent> extents_;
  KeyedQueues<Outgoing> by_id_;
  uint64_t next_id_ = 0;
};

class RendezvousReceiver {
 public:
  explicit RendezvousReceiver(Completions& completions) : completions_(completions) {}

  void accept(Channel& channel, const Completion& outcome, uint64_t transfer);
  // Completes an eager message's receive. As on a stream, it never overtakes a matched message whose send had
  // completed before it was sent: Open MPI's windows take the answer to a flush to mean that the data is in.
  void complete_in_order(Channel& channel, const Completion& outcome) {
    if (channel.last_buffered) [[unlikely]]
      return follow(*channel.last_buffered, outcome);
    completions_.received(outcome);
  }

  // The bytes lie within what was granted. All below `contiguous_end` have now arrived.
  void on_data(Channel& channel, uint64_t offset, Bytes bytes, uint64_t contiguous_end);
  // Where the lane's next bytes belong, to the end of their extent.
  static MutableBytes next_target(const Channel& channel);
  // Whether the receive with that context has matched a message of this peer, and is not complete.
  static bool holds(const Channel& channel, const void* context);

  void fail(Channel& channel, Status status);
  void check_invariants(const Holdings& held) const;

 private:
  [[gnu::noinline]] void follow(Incoming& earlier, const Completion& outcome);
  void append_extent(Channel& channel, MutableBytes target, Incoming* completes);
  void advance(Channel& channel);
  void grant(Channel& channel);
  void finish(Channel& channel, Incoming* transfer);

  Completions& completions_;
  Pool<Incoming> transfers_;
  Pool<ReceiveExtent> extents_;
  uint32_t senders_ = 0;  // channels that are receiving
};

}  // namespace sluice::message
