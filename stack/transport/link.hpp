#pragma once

#include <array>
#include <optional>
#include <utility>

#include "base/counters.hpp"
#include "stack/transport/liveness.hpp"
#include "stack/transport/loss_meter.hpp"
#include "stack/transport/path/path_set.hpp"
#include "stack/transport/receiver.hpp"
#include "stack/transport/send_lane.hpp"
#include "stack/transport/sent_packets.hpp"

namespace sluice::transport {

// What all links of an endpoint share.
struct LinkContext {
  PathContext paths;
  Timeouts timeouts;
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
  uint64_t granted_end = 0;        // of the peer's bulk lane
};

// A packet of which the header and the selective ack are written. The caller writes the rest.
struct PlannedPacket {
  wire::Header* header = nullptr;  // in the buffer
  Range range;                     // of the lane that its type names
  Route route;
  bool is_mtu_probe = false;
  std::optional<wire::ControlMessage> challenge;  // for its payload
};

// A reliable link to one peer. It carries two lanes of bytes each way, and knows only their offsets.
//
// This is where a lost packet is resent: loss_time() says when it is lost, detect_losses() hands the packet's
// bytes back to their SendLane, and plan_data() sends those first, in a new packet.
class Link {
 public:
  enum class TimerResult : uint8_t {
    kNothing,
    kIdle,    // a heartbeat is due, and spare memory has been given back
    kUnused,  // for the timeout, while it is not kept alive
    kSilent,  // for too long: the peer is lost
  };

  Link(LinkContext& context, std::span<const Candidate> candidates);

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
  uint32_t payload_room() const { return paths_.preferred().packet_size() - wire::kOverhead; }
  void settle_bulk(uint64_t end) { lanes_[index_of(wire::Lane::kBulk)].settle(end); }

  bool is_pausing() const { return pausing_; }
  // Whether an idle link is tested by heartbeats.
  void set_keep_alive(bool on) { keep_alive_ = on; }

  void ping() {
    ping_due_ = true;
    ping_is_tail_probe_ = false;
  }
  // The peer hears nothing from us.
  void on_search(wire::SearchScope scope) { paths_.search(scope); }
  void on_response(uint64_t subject, Time now);
  // Our turn to send is over.
  void end_run() { paths_.end_run(); }
  // The peer may stay silent until then.
  void wait_until(Time until) {
    liveness_.extend(until);
    sent_.forget_old_probes();
  }

  Liveness& liveness() { return liveness_; }
  const Liveness& liveness() const { return liveness_; }
  PathSet& paths() { return paths_; }
  const PathSet& paths() const { return paths_; }
  const Receiver& receiver() const { return receiver_; }
  uint64_t retransmits() const { return retransmits_; }
  Loss recent_loss(Time now) const { return loss_meter_.read(next_number_, now); }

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

  // What an ack says of one path.
  struct Tally {
    Time first_sent;
    Time newest_sent;
    uint64_t newest;
    unsigned packets;
    uint8_t first_port;
    uint8_t newest_port;
    bool has_newest;  // of all paths
  };

  void on_ack(wire::SackView sack);
  RoundTripSample sample_of(const Tally& tally) const;
  void on_path_acked(uint8_t index, const Tally& tally, bool is_marked);
  Time loss_time() const;
  bool is_oldest_overtaken() const { return !sent_.empty() && sent_.oldest().is_overtaken; }
  Time quiet_since(const SentPacket& packet) const;
  void detect_losses(Time now);
  bool has_unacked_data() const;

  std::optional<wire::Lane> lane_to_send(const Backlog& backlog, Time now, Route& route);
  bool has_new(wire::Lane lane, const Backlog& backlog) const;
  uint64_t end_of(wire::Lane lane, const Backlog& backlog) const;
  Path& latest_path() { return paths_[paths_.latest().path]; }
  void start_packet(std::byte* buffer, Time now, PlannedPacket& packet);
  void plan_data(wire::Lane lane, const Backlog& backlog, Time now, PlannedPacket& packet);
  void plan_ping(bool is_mtu_probe, PlannedPacket& packet);
  [[gnu::cold]] bool plan_challenge(std::byte* buffer, Time now, PlannedPacket& packet);
  Time probe_time() const;
  Time check_time() const;
  Duration probe_gap(const Path& path) const;
  void on_tail_probe(Time now);
  Counters& counters() const { return context_.paths.counters; }

  LinkContext& context_;
  uint64_t next_number_;
  std::array<SendLane, 2> lanes_;
  SentPackets sent_;
  ReceivedAck last_ack_;
  PathSet paths_;
  Liveness liveness_;
  Time checked_at_ = kLongAgo;  // the route of the oldest packet
  uint64_t retransmits_ = 0;
  LossMeter loss_meter_{next_number_};
  wire::SearchScope search_ = wire::SearchScope::kNone;  // that our challenges ask of the peer
  uint8_t long_probes_ = 0;
  uint8_t turn_ = 0;      // counts the packets for which both lanes had bytes
  bool ping_due_ = true;  // a link's first packet shows that we hold the keys, and measures the path
  bool ping_is_tail_probe_ = false;  // and has no other purpose
  bool probes_oldest_ = false;       // the next PING takes the route of the oldest packet
  bool ack_is_deferred_ = false;
  bool paused_ = false;
  bool pausing_ = false;
  bool keep_alive_ = true;
  Receiver receiver_;
};

}  // namespace sluice::transport
