#pragma once

#include "base/pool.hpp"
#include "stack/message/channel.hpp"
#include "stack/message/completions.hpp"
#include "stack/message/rendezvous/send_buffer.hpp"
#include "stack/wire/record.hpp"

namespace sluice::message {

// Sends the messages that are not one eager record. A request announces each, and needs no credit. The
// message's first bytes are *unscheduled*, as in Homa: they follow in DATA records, as soon as there is
// credit or the receiver pulls them. The rest wait for the receiver's grants.
class RendezvousSender {
 public:
  RendezvousSender(SendBuffer& buffer, Completions& completions, const Time& now)
      : buffer_(buffer), completions_(completions), now_(now) {}

  // All of the message is unscheduled, and there is credit for it. Its buffer is free on return.
  void send_whole(Channel& channel, const Send& send, uint8_t flags);
  // The same without the credit.
  Outgoing& wait_for_credit(Channel& channel, const Send& send, uint8_t flags);
  // The first `unscheduled` bytes, which must be fewer than all, leave at once if there is credit for them.
  void wait_for_grants(Channel& channel, const Send& send, uint8_t flags, size_t unscheduled);

  void on_outbox_drained(Channel& channel);
  void on_credit(Channel& channel, bool only_copies);
  // These two return false if the record fits no request.
  bool on_pull(Channel& channel, const wire::PullRecord& pull);
  bool on_grant(Channel& channel, const wire::GrantRecord& grant);

  // Whether bulk bytes are to be sent, and each of their transfers has milliseconds to go.
  static bool has_only_long_transfers(const Channel& channel);
  static void read(const Channel& channel, Range range, std::byte* out);
  static void read(const Channel& channel, Range range, std::byte* out, void (*copy)(std::byte*, Bytes));
  // Where the lane's bytes lie, from `offset` to the end of its extent.
  static Bytes source(const Channel& channel, uint64_t offset);
  void on_acked(Channel& channel, uint64_t contiguous_end);

  // Of the last send that had to wait.
  PeerId last_peer() const { return last_peer_; }

  // Ends every transfer to the peer that is not complete.
  void fail(Channel& channel, Status status);
  void check_invariants(const Holdings& held) const;

 private:
  // Returns the transfer's id.
  uint64_t announce(Channel& channel, const Send& send, uint8_t flags, size_t unscheduled);
  Outgoing& remember(Channel& channel, const Send& send, Outgoing transfer);
  template <class Wanted>
  void release_requests(Channel& channel, Wanted wanted);
  void send_starved(Channel& channel, Outgoing* transfer, uint8_t flags);
  void finish(Channel& channel, Outgoing* transfer, Status status);

  SendBuffer& buffer_;
  Completions& completions_;
  const Time& now_;
  Pool<Outgoing> transfers_;
  Pool<SendExtent> extents_;
  Pool<HeldRequest> held_;
  KeyedQueues<Outgoing> by_id_;
  uint64_t next_id_ = 0;
  PeerId last_peer_ = kAnyPeer;
};

}  // namespace sluice::message
