#pragma once

#include "base/counters.hpp"
#include "base/socket_address.hpp"
#include "stack/transport/congestion/pacer.hpp"
#include "stack/transport/congestion/swift.hpp"
#include "stack/transport/path/ecn.hpp"
#include "stack/transport/path/path_mtu.hpp"
#include "stack/transport/path/pipe_meter.hpp"
#include "stack/transport/sent_packets.hpp"

namespace sluice::transport {

// The way from this endpoint's address to one of a peer's, and all that has been learnt about it: round
// trip, MTU and congestion. What the packets hold, and resending it, is the Link's business.
class Path {
 public:
  // `max_packet` is the largest that both interfaces take.
  Path(SocketAddress remote, uint32_t max_packet, uint64_t first_number);

  SocketAddress remote() const { return remote_; }
  const RoundTrip& round_trip() const { return round_trip_; }
  uint32_t packet_size() const { return mtu_.packet_size(); }
  uint64_t window() const { return congestion_.window(); }

  bool allows_data(uint64_t in_flight, Time now) const { return in_flight < window() && pacer_.allows(now); }
  // Data waits, because allows_data() said no.
  void on_limited(Time now) {
    congestion_.on_limited();
    pacer_.on_held(now);
  }
  Time pacing_deadline() const { return pacer_.deadline(); }
  void on_timer(Time now) {
    pacer_.on_timer(now);
    ecn_.on_timer(now);
  }

  EcnUse& ecn() { return ecn_; }
  const EcnUse& ecn() const { return ecn_; }

  // About how many bytes cross in a round trip.
  uint32_t pipe() const { return pipe_.bytes(); }
  // So many have arrived, or been acknowledged.
  void on_crossed(uint64_t bytes, Time now) { pipe_.add(bytes, now, round_trip_.smoothed()); }

  bool wants_mtu_probe(Time now) const { return mtu_.wants_probe(now); }
  // Returns the size of the probe to send.
  uint32_t start_mtu_probe() { return mtu_.start_probe(); }

  void on_data_sent(uint32_t size, uint64_t in_flight, Time now) {
    if (size == packet_size()) mtu_.on_full_packet();
    congestion_.on_sent(size, in_flight, now, round_trip_);
    pacer_.on_sent(size, now, window(), round_trip_);
  }

  // An ack gives these in turn: each packet that it covers, its sample, the losses that it shows, and itself.
  void on_acked(const SentPacket& packet, Time now);
  void on_sample(const RoundTripSample& sample) { round_trip_.add(sample); }
  void on_lost(const SentPacket& packet, uint64_t next_number, Time now, Counters& counters);
  void on_ack(const AckEvent& ack, Counters& counters);

 private:
  RoundTrip round_trip_;
  Swift congestion_;
  Pacer pacer_;
  PipeMeter pipe_;
  EcnUse ecn_;
  PathMtu mtu_;
  SocketAddress remote_;
};

}  // namespace sluice::transport
