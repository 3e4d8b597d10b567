#pragma once

#include "base/counters.hpp"
#include "stack/transport/congestion/pacer.hpp"
#include "stack/transport/congestion/swift.hpp"
#include "stack/transport/path/path_mtu.hpp"
#include "stack/transport/path/spray.hpp"
#include "stack/transport/sent_packets.hpp"

namespace sluice::transport {

// The way from one rail of this endpoint to one address of a peer, and all that has been learnt about it:
// round trip, MTU, congestion and source ports. What the packets hold, and resending it, is the Link's
// business.
class Path {
 public:
  Path(PathMtu mtu, uint64_t first_number);

  const RoundTrip& round_trip() const { return round_trip_; }
  uint32_t packet_size() const { return mtu_.packet_size(); }
  uint64_t window() const { return congestion_.window(); }
  uint32_t in_flight() const { return in_flight_; }  // bytes of packets with data
  uint64_t data_packets() const { return data_packets_; }

  // The window has lately been cut again and again.
  bool is_congested() const { return recent_cuts_ >= kCongested; }

  bool allows_data(Time now) const { return in_flight_ < window() && pacer_.allows(now); }
  // Data waits, because allows_data() said no.
  void on_limited(Time now) {
    congestion_.on_limited();
    pacer_.on_held(now);
  }
  // With the delay that another rail puts down to others, as much of that is the hosts' own.
  void start_afresh_beside(const Path& other);
  Time pacing_deadline() const { return pacer_.deadline(); }
  void on_timer(Time now) { pacer_.on_timer(now); }

  bool wants_mtu_probe(Time now) const { return mtu_.wants_probe(now); }
  // Returns the size of the probe to send.
  uint32_t start_mtu_probe() { return mtu_.start_probe(); }

  void on_data_sent(uint32_t size, Time now) {
    if (size == packet_size()) mtu_.on_full_packet();
    congestion_.on_sent(size, in_flight_, now, round_trip_);
    pacer_.on_sent(size, now, window(), round_trip_);
    in_flight_ += size;
    data_packets_++;
  }

  // An ack gives these in turn: each packet that it covers, its sample, the losses that it shows, and itself.
  void on_acked(const SentPacket& packet, Time now);
  // Returns whether the mark, if there is one, speaks of the whole path.
  bool on_sample(const RoundTripSample& sample, uint8_t port, bool is_marked, Time now);
  // Only while it sprays.
  void on_port_delay(uint8_t port, Duration delay, bool is_marked, Time now);
  void on_lost(const SentPacket& packet, uint64_t next_number, Time now, Counters& counters);
  void on_ack(const AckEvent& ack, Counters& counters);
  // Nothing has come through on its route, so the loss says nothing of congestion or the MTU.
  void on_vanished(const SentPacket& packet, Time now);

  // The source port of all that is not sprayed.
  uint8_t home_port() const { return home_port_; }
  void move_home(uint8_t port);
  // The challenge with that number has come through.
  void on_answered(uint8_t port, uint64_t number, Time now);
  // Returns whether that was its home port, which it has left.
  bool on_port_silent(uint8_t port, Time now);

  const AckMark& acked() const { return acked_; }
  AckMark acked(uint8_t port) const {
    if (spray) return spray->acked(port);
    return port == home_port_ ? acked_at_home_ : AckMark{};
  }

  Spray* spray = nullptr;  // while it is busy; its PathSet owns it

 private:
  // In recent_cuts_, from which each ack takes one.
  static constexpr int kCut = 24;
  static constexpr int kCongested = 4 * kCut;

  RoundTrip round_trip_;
  Swift congestion_;
  Pacer pacer_;
  PathMtu mtu_;
  AckMark acked_;
  AckMark acked_at_home_;
  uint64_t data_packets_ = 0;
  uint32_t in_flight_ = 0;
  uint8_t recent_cuts_ = 0;
  uint8_t marks_in_a_row_ = 0;
  uint8_t home_port_ = 0;
  uint8_t working_port_ = 0;  // the last that was seen to
};

}  // namespace sluice::transport
