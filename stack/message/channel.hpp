#pragma once

#include "base/list.hpp"
#include "stack/message/credit.hpp"
#include "stack/message/life_cycle.hpp"
#include "stack/message/record_reader.hpp"
#include "stack/message/rendezvous/extents.hpp"
#include "stack/message/rendezvous/grant_queue.hpp"
#include "stack/message/transport.hpp"

namespace sluice::message {

struct Holdings;  // for the invariants

// An eager send that completes when the ordered lane is acknowledged up to `end`.
struct UnackedSend {
  uint64_t end = 0;
  Ticket ticket;
  ListHook<UnackedSend> hook;
};

struct HeldRequest {
  wire::RequestRecord record;
  ListHook<HeldRequest> hook;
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
  // One that has served only surveys gets no heartbeats, so that asking leaves no load and no risk behind.
  enum class Use : uint8_t { kNone, kSurveys, kOperations };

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

  // Room for the next record in the transport itself, or none; see Transport::reserve().
  MutableBytes reserve(size_t least, size_t most) {
    return outbox.empty() ? transport->reserve(*this, least, most) : MutableBytes{};
  }

  // The same, or else room in the outbox.
  std::byte* place_for(size_t size) {
    std::byte* reserved = reserve(size, size).data();
    return reserved ? reserved : outbox.append(size);
  }

  // Whether a message of that size may leave with its bytes now.
  bool has_credit_for(size_t size) const { return credit_cost(size) <= credit && held_requests.empty(); }

  void note_use(Use latest) { use = std::max(use, latest); }
  void wake() { transport->wake(*this); }
  uint64_t unacked() const { return outbox.end() - outbox.begin(); }
  // Of sends that were reported complete, or that the peer has matched.
  bool owes_bytes() const { return copies > 0 || !send_extents.empty(); }
  // For use after our BYE.
  bool has_only_bye_unacked() const { return unacked() <= (data_follows_bye ? 0 : sizeof(wire::ByeRecord)); }
  bool is_receiving() const { return !incoming.empty(); }
  bool awaits_peer() const { return is_receiving() || !accesses.empty(); }

  Transport* transport;
  PeerId peer;
  LifeCycle life;
  Use use = Use::kNone;
  bool of_other_job = false;
  bool data_follows_bye = false;  // in the outbox
  uint32_t unexpected = 0;        // its messages that no receive has taken
  uint32_t open_sends = 0;        // in `starved` and `outgoing`
  uint32_t pipe = 0;              // the bytes that cross in a round trip, if its transport measures them
  size_t posted = 0;              // receives that name this peer

  ByteWindow outbox;  // ordered bytes that are not yet acknowledged
  RecordReader inbox;
  uint32_t credit = kInitialCredit;
  CreditAccount account;
  uint32_t credit_due = 0;  // to the peer
  uint32_t copies = 0;      // of sends that wait for credit
  List<UnackedSend> unacked_sends;

  // Requests of a flood wait here instead of in the outbox, where DATA could not overtake them.
  List<HeldRequest> held_requests;
  List<Outgoing> starved;   // they wait for credit
  List<Outgoing> outgoing;  // they wait for grants, or for the ack of granted bytes
  Extents<SendExtent> send_extents;
  Range bulk_out;  // granted to us, and not yet acknowledged

  List<Incoming> incoming;  // their bytes are on the way
  // Those whose sends may have completed already, and the receives that must complete after them.
  List<Incoming, &Incoming::in_order> in_order;
  [[no_unique_address]] GrantQueue grants;  // the count fits in its padding
  uint32_t receive_extent_count = 0;
  Extents<ReceiveExtent> receive_extents;
  Range bulk_in;                // granted by us, and not yet complete
  uint64_t bulk_in_newest = 0;  // the end of the furthest bytes that have come

  uint32_t times_awaited = 0;  // in samples of what the application does

  List<PendingAccess> accesses;
  PendingAccess* next_to_issue = nullptr;
  uint32_t access_count = 0;
  uint32_t unanswered = 0;  // the cost of the pieces that have been issued
};

}  // namespace sluice::message
