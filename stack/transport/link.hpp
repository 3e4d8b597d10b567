#pragma once

#include <array>
#include <optional>
#include <utility>

#include "base/counters.hpp"
#include "stack/transport/liveness.hpp"
#include "stack/transport/path/path.hpp"
#include "stack/transport/receiver.hpp"
#include "stack/transport/send_lane.hpp"
#include "stack/transport/sent_packets.hpp"

namespace sluice::transport {

// What all links of an endpoint share.
struct LinkContext {
  Counters& counters;
  Timeouts timeouts;
  uint64_t first_number = 0;
  uint64_t first_offset = 0;
  Pool<SentPacket> sent_packets;
  bool repeats_lost_pings = false;  // set once PINGs tell of a debugger
  AckPolicy acks;                   // the peers are taken to have the same
  Duration send_time{};             // what the driver usually takes for a burst
};

// Where each lane ends so far.
struct Backlog {
  uint64_t ordered_end = 0;
  uint64_t bulk_end = 0;
  bool full_packets_only = false;  // more messages are likely to follow at once
  bool pause_peer = false;         // it is to send no new ordered bytes
  bool holds_bulk = false;         // no new bulk bytes are to leave
};

// A packet of which the header and the selective ack are written. The caller writes the rest.
struct PlannedPacket {
  wire::Header* header = nullptr;  // in the buffer
  Range range;                     // of the lane that its type names
  bool is_mtu_probe = false;
};

// A reliable link to one peer. It carries two lanes of bytes each way, and knows only their offsets.
//
// This is where a lost packet is resent: SentPackets declares the loss, detect_losses() hands the packet's
// bytes back to their SendLane, and plan_data() sends those first, in a new packet.
class Link {
 public:
  enum class TimerResult : uint8_t {
    kNothing,
    kUnused,  // for the timeout, while it is not kept alive
    kSilent,  // for too long: the peer is lost
  };

  Link(LinkContext& context, SocketAddress remote, uint32_t max_packet);

  // Whether a well-formed packet acknowledges only what we have sent.
  bool is_ack_possible(const wire::PacketView& packet) const;
  // Takes a packet that has passed every check. Returns its data, unless all of that had arrived before.
  // A plain ack is only stored, so that a message and its answer need not wait for the bookkeeping.
  std::optional<Delivery> on_packet(const wire::PacketView& packet, Arrival arrival);
  // False if no ack was stored.
  bool apply_deferred_ack() {
    if (!std::exchange(ack_is_deferred_, false)) return false;
    on_ack(wire::SackView({}));
    return true;
  }

  // True only if plan_packet() would find nothing to send.
  bool has_nothing_to_send(const Backlog& backlog, Time now) const;

  // False if nothing may leave now.
  bool plan_packet(const Backlog& backlog, std::byte* buffer, Time now, PlannedPacket& packet);

  Time deadline() const;
  TimerResult on_timer(Time now);

  uint64_t acked(wire::Lane lane) const { return lanes_[index_of(lane)].acked(); }
  uint64_t unsent(uint64_t ordered_end) const { return ordered_end - lanes_[0].next(); }
  uint64_t unsent(const Backlog& backlog) const {
    return unsent(backlog.ordered_end) + backlog.bulk_end - lanes_[1].next();
  }
  uint32_t payload_room() const { return path_.packet_size() - wire::kOverhead; }
  void settle_bulk(uint64_t end) { lanes_[index_of(wire::Lane::kBulk)].settle(end); }

  bool is_pausing() const { return pausing_; }
  // Whether an idle link is tested by heartbeats.
  void set_keep_alive(bool on) { keep_alive_ = on; }

  void ping() { ping_due_ = true; }
  // The peer may stay silent until then.
  void wait_until(Time until) {
    liveness_.extend(until);
    sent_.forget_old_probes();
  }

  Liveness& liveness() { return liveness_; }
  const Liveness& liveness() const { return liveness_; }
  const Path& path() const { return path_; }
  const Receiver& receiver() const { return receiver_; }
  uint64_t retransmits() const { return retransmits_; }

  // Returns how many packets are in flight.
  size_t check_invariants(const Backlog& backlog) const;

 private:
  // Within what a header's floor distance can say.
  static constexpr uint64_t kMaxNumbersInFlight = 65'000;

  struct ReceivedAck {
    uint64_t cumulative = 0;
    Arrival arrival;
    uint16_t ack_delay = 0;
    uint16_t ring_wait = 0;
    uint8_t flags = 0;

    RoundTripSample sample(Time sent) const;
  };

  void on_ack(wire::SackView sack);
  void detect_losses(Time now);
  bool has_unacked_data() const;

  std::optional<wire::Lane> lane_to_send(const Backlog& backlog, Time now);
  bool has_room(Time now) const;
  bool has_new(wire::Lane lane, const Backlog& backlog) const;
  uint64_t end_of(wire::Lane lane, const Backlog& backlog) const;
  void plan_data(wire::Lane lane, const Backlog& backlog, Time now, PlannedPacket& packet);
  void plan_ping(bool is_mtu_probe, PlannedPacket& packet);
  Time probe_time() const;

  LinkContext& context_;
  uint64_t next_number_;
  std::array<SendLane, 2> lanes_;
  SentPackets sent_;
  ReceivedAck last_ack_;
  Path path_;
  Liveness liveness_;
  uint64_t retransmits_ = 0;
  uint8_t turn_ = 0;      // counts the packets for which both lanes had bytes
  bool ping_due_ = true;  // a link's first packet shows that we hold the keys, and measures the path
  bool ack_is_deferred_ = false;
  bool paused_ = false;
  bool pausing_ = false;
  bool keep_alive_ = true;
  Receiver receiver_;
};

}  // namespace sluice::transport
