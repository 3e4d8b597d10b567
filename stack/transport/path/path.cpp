#include "stack/transport/path/path.hpp"

namespace sluice::transport {

Path::Path(SocketAddress remote, uint32_t max_packet, uint64_t first_number)
    : congestion_(std::min(max_packet, wire::kEthernetPacket), first_number),
      mtu_(max_packet),
      remote_(remote) {}

void Path::on_acked(const SentPacket& packet, Time now) {
  if (packet.has_data()) {
    mtu_.on_data_acked(packet.size);
  } else if (packet.is_mtu_probe) {
    mtu_.on_probe_acked(packet.size, now);
  }
}

void Path::on_lost(const SentPacket& packet, uint64_t next_number, Time now, Counters& counters) {
  if (packet.has_data()) {
    congestion_.on_lost(packet.number);
    if (mtu_.on_data_lost(packet.size, packet.number, next_number)) counters.mtu_black_holes++;
  } else if (packet.is_mtu_probe) {
    mtu_.on_probe_lost(packet.size, now);
  }
}

void Path::on_ack(const AckEvent& ack, Counters& counters) {
  const AckOutcome outcome = congestion_.on_ack(ack, round_trip_);
  if (outcome.window_was_cut) counters.window_cuts++;
  if (outcome.began_drain) counters.window_drains++;
  round_trip_.raise_minimum(outcome.least_round_trip);
}

}  // namespace sluice::transport
