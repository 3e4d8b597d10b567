#pragma once

#include "base/list.hpp"
#include "stack/message/credit.hpp"
#include "stack/message/life_cycle.hpp"
#include "stack/message/matching/keyed_queues.hpp"
#include "stack/message/record_reader.hpp"
#include "stack/message/transport.hpp"

namespace sluice::message {

struct Holdings;  // for the invariants
struct Outgoing;

// A send that is to be copied if no receive takes it soon; see SendBuffer.
struct DeferredCopy {
  Channel* channel = nullptr;
  Outgoing* transfer = nullptr;
  uint64_t pass = 0;
  ListHook<DeferredCopy> hook;
};

// A rendezvous send, from its request until all of it is acknowledged.
struct Outgoing {
  uint64_t id = 0;  // never used twice
  Bytes payload;
  BufferPool::Buffer copy;  // holds the payload of a send that has completed already
  DeferredCopy* deferred_copy = nullptr;
  Ticket ticket;
  uint64_t granted = 0;
  bool fully_granted = false;
  ListHook<Outgoing> hook;
  KeyedHook<Outgoing> keyed;
};

// A rendezvous receive, from its match until all of it has arrived.
struct Incoming {
  Completion completion;
  uint64_t transfer = 0;
  uint64_t granted = 0;
  List<Incoming> followers;  // later eager messages, which have arrived and complete after this one
  ListHook<Incoming> hook;
};

// A granted piece of a transfer, and its place in the bulk lane.
template <class Transfer, class Byte>
struct Extent {
  Range range;
  Byte* data = nullptr;
  Transfer* completes = nullptr;  // set for a transfer's last piece
  ListHook<Extent> hook;
};
using SendExtent = Extent<Outgoing, const std::byte>;
using ReceiveExtent = Extent<Incoming, std::byte>;

// An eager send that completes when the ordered lane is acknowledged up to `end`.
struct Arriving {
  uint64_t end = 0;
  Ticket ticket;
  ListHook<Arriving> hook;
};

struct PendingAccess {
  Access access;
  BufferPool::Buffer copy;  // of an inject's operands
  uint64_t issued = 0;
  uint64_t answered = 0;
  bool refused = false;
  ListHook<PendingAccess> hook;
};

// The message layer's state for one peer. Its transport takes bytes from two lanes, and brings the
// peer's bytes of the same two.
struct Channel {
  Channel(PeerId id, Transport& first_transport, BufferPool& buffers, uint64_t first_offset)
      : transport(&first_transport),
        peer(id),
        outbox(buffers, first_offset),
        inbox(buffers, first_offset),
        bulk_out{first_offset, first_offset},
        bulk_in{first_offset, first_offset} {}

  template <class Record>
  void put(const Record& record, Bytes payload = {}) {
    std::byte* place = outbox.append(sizeof record + payload.size());
    store(place, record);
    copy_bytes(place + sizeof record, payload);
  }

  void wake() { transport->wake(*this); }
  uint64_t unacked() const { return outbox.end() - outbox.begin(); }
  // Of sends that were reported complete, or that the peer has matched.
  bool owes_bytes() const { return copies > 0 || !send_extents.empty(); }
  bool is_receiving() const { return !incoming.empty(); }
  bool awaits_peer() const { return is_receiving() || !accesses.empty(); }

  Transport* transport;
  PeerId peer;
  LifeCycle life;
  bool of_other_job = false;
  uint32_t unexpected = 0;  // its messages that no receive has taken
  size_t posted = 0;        // receives that name this peer

  ByteWindow outbox;  // ordered bytes that are not yet acknowledged
  RecordReader inbox;
  uint64_t credit = kInitialCredit;
  CreditAccount account;
  uint32_t credit_due = 0;  // to the peer
  List<Arriving> arriving;

  List<Outgoing> outgoing;
  uint32_t copies = 0;  // of those
  List<SendExtent> send_extents;
  Range bulk_out;  // granted to us, and not yet acknowledged

  List<Incoming> incoming;
  Incoming* next_to_grant = nullptr;
  Incoming* last_buffered = nullptr;  // the newest whose send may have completed already
  List<ReceiveExtent> receive_extents;
  uint32_t receive_extent_count = 0;
  Range bulk_in;  // granted by us, and not yet complete

  List<PendingAccess> accesses;
  PendingAccess* next_to_issue = nullptr;
  uint32_t access_count = 0;
  uint32_t unanswered = 0;  // the cost of the pieces that have been issued
};

}  // namespace sluice::message
