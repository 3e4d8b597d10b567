#pragma once

#include <array>
#include <optional>
#include <utility>

#include "base/counters.hpp"
#include "stack/transport/ack_tracker.hpp"
#include "stack/transport/congestion/swift.hpp"
#include "stack/transport/liveness.hpp"
#include "stack/transport/path/path_mtu.hpp"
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
  bool is_replay = false;           // the peer acknowledges packets that someone else has sent
  bool repeats_lost_pings = false;  // they carry news
};

// Where each lane ends so far.
struct Backlog {
  uint64_t ordered_end = 0;
  uint64_t bulk_end = 0;
  bool full_packets_only = false;  // more messages are likely to follow at once
  bool pause_peer = false;         // it is to send no new ordered bytes
};

// A packet of which the header and the selective ack are written. The caller writes the rest.
struct PlannedPacket {
  wire::Header* header = nullptr;  // in the buffer
  Range range;                     // of the lane that its type names
  bool is_mtu_probe = false;
};

// Bytes of a lane that a packet brought.
struct Delivery {
  wire::Lane lane = wire::Lane::kOrdered;
  uint64_t offset = 0;
  Bytes bytes;
};

// A reliable link to one peer. It carries two lanes of bytes each way, and knows only their offsets.
class Link {
 public:
  // How far the ordered lane may run past its first missing byte: what a receiver may have to store.
  static constexpr uint64_t kOrderedWindow = 1 << 20;

  enum class Finding : uint8_t {
    kNothing,
    kIdle,    // for a heartbeat's time
    kUnused,  // for the timeout, while it is not watched
    kSilent,  // for too long: the peer is lost
  };

  Link(LinkContext& context, uint32_t max_packet);

  bool is_fresh(uint64_t number) const { return acks_.is_fresh(number); }
  // Whether an authentic, well-formed packet is one that a correct peer could have sent by now.
  bool is_possible(const wire::PacketView& packet, uint64_t granted_end) const;
  // Takes a packet that has passed every check. Returns its data, unless all of that had arrived before.
  // A plain ack is only noted, so that a message and its answer need not wait for the bookkeeping.
  std::optional<Delivery> on_packet(const wire::PacketView& packet, Arrival arrival);
  // False if there was none.
  bool apply_noted_ack() {
    if (!std::exchange(ack_is_noted_, false)) return false;
    on_ack(wire::SackView({}));
    return true;
  }

  // True only if plan_packet() would find nothing to send.
  bool is_quiet(const Backlog& backlog, Time now) const;

  // False if nothing may leave now.
  bool plan_packet(const Backlog& backlog, std::byte* buffer, Time now, PlannedPacket& packet);

  Time deadline() const;
  Finding on_timer(Time now);

  uint64_t received(wire::Lane lane) const { return received_[index(lane)].floor(); }
  uint64_t acked(wire::Lane lane) const { return lanes_[index(lane)].acked(); }
  uint64_t unsent(uint64_t ordered_end) const { return ordered_end - lanes_[0].next(); }
  uint32_t payload_room() const { return path_mtu_.packet_size() - wire::kOverhead; }
  void settle_bulk(uint64_t end) { lanes_[index(wire::Lane::kBulk)].settle(end); }

  bool is_pausing() const { return pausing_; }
  // Whether an idle link is tested by heartbeats.
  void watch(bool watched) { watched_ = watched; }

  void ping() { ping_due_ = true; }
  // The peer may stay silent until then.
  void wait_until(Time until) {
    liveness_.extend(until);
    sent_.forget_old_probes();
  }

  Liveness& liveness() { return liveness_; }
  const Liveness& liveness() const { return liveness_; }
  const RoundTrip& round_trip() const { return round_trip_; }
  uint64_t window() const { return congestion_.window(); }
  uint32_t packet_size() const { return path_mtu_.packet_size(); }
  uint64_t retransmits() const { return retransmits_; }

 private:
  struct HeardAck {
    uint64_t complete = 0;
    Arrival arrival;
    uint16_t ack_delay = 0;
    uint16_t ring_wait = 0;

    RoundTripSample sample(Time sent) const;
  };

  static size_t index(wire::Lane lane) { return static_cast<size_t>(lane); }

  void on_ack(wire::SackView sack);
  void on_acked(const SentPacket& packet, Time now);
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
  std::array<Coverage, 2> received_;
  SentPackets sent_;
  HeardAck heard_ack_;  // the last
  RoundTrip round_trip_;
  Congestion congestion_;
  Liveness liveness_;
  PathMtu path_mtu_;
  uint64_t retransmits_ = 0;
  wire::Lane last_lane_ = wire::Lane::kBulk;
  bool ping_due_ = true;  // a link's first packet shows that we hold the keys, and measures the path
  bool ack_is_noted_ = false;
  bool paced_ = false;
  bool paused_ = false;
  bool pausing_ = false;
  bool watched_ = true;
  AckTracker acks_;
};

}  // namespace sluice::transport
