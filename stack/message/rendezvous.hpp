#pragma once

#include "base/pool.hpp"
#include "stack/message/channel.hpp"
#include "stack/message/completions.hpp"
#include "stack/wire/record.hpp"

// A large message waits at its sender until the receiver has a buffer for it. The receiver's grants then lay
// out the bulk lane, so data frames need only an offset: no stale frame can meet a reused transfer id.
namespace sluice::message {

class RendezvousSender {
 public:
  RendezvousSender(BufferPool& buffers, Completions& completions)
      : buffers_(buffers), completions_(completions) {}

  // Whether a message of this size may still be copied, so that its send completes at once.
  bool has_room_to_copy(size_t size) const { return copied_bytes_ + credit_cost(size) <= kMaxCopiedBytes; }
  void request(Channel& channel, const Send& send, uint8_t flags, bool copy);

  // False if the grant fits no request.
  bool on_grant(Channel& channel, const wire::GrantRecord& grant);
  static void read(const Channel& channel, Range range, std::byte* out);
  // Where the lane's bytes lie, from `offset` to the end of its extent.
  static Bytes source(const Channel& channel, uint64_t offset);
  void on_acked(Channel& channel, uint64_t floor);

  // Ends every transfer to the peer that is not complete.
  void fail(Channel& channel, Status status);

 private:
  static constexpr uint64_t kMaxCopiedBytes = 32 << 20;

  void finish(Channel& channel, Outgoing* transfer, Status status);

  BufferPool& buffers_;
  Completions& completions_;
  Pool<Outgoing> transfers_;
  Pool<SendExtent> extents_;
  KeyedQueues<Outgoing> by_id_;
  uint64_t next_id_ = 0;
  uint64_t copied_bytes_ = 0;
};

class RendezvousReceiver {
 public:
  explicit RendezvousReceiver(Completions& completions) : completions_(completions) {}

  void accept(Channel& channel, const Completion& outcome, uint64_t transfer);
  // For a replay: the lane's next bytes, which another has granted, fill `piece` and complete it.
  void expect(Channel& channel, const Completion& piece);

  // The bytes lie within what was granted. All below `floor` have now arrived.
  void on_data(Channel& channel, uint64_t offset, Bytes bytes, uint64_t floor);
  // Where the lane's next bytes belong, to the end of their extent.
  static MutableBytes next_target(const Channel& channel);

  void fail(Channel& channel, Status status);

 private:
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
