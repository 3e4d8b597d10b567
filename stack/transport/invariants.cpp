// What must hold in the transport layer; see base/invariant.hpp.
#include "base/invariant.hpp"
#include "stack/transport/link.hpp"

namespace sluice::transport {

uint64_t RangeSet::check_invariants(Range bounds) const {
  uint64_t bytes = 0;
  if (!ranges_) return bytes;
  for (const Range& range : *ranges_) {
    SLUICE_INVARIANT(bounds.begin <= range.begin && range.begin < range.end && range.end <= bounds.end);
    bounds.begin = range.end + 1;
    bytes += range.size();
  }
  return bytes;
}

uint64_t Coverage::check_invariants(uint64_t end) const {
  SLUICE_INVARIANT(contiguous_end_ <= end);
  return above_.check_invariants({contiguous_end_ + 1, end});
}

// No byte is forgotten: each that was sent is acknowledged, in flight, or waits to be sent again.
void SendLane::check_invariants(uint64_t in_flight) const {
  const uint64_t acked_above = acked_.check_invariants(next_);
  const uint64_t lost = lost_.check_invariants({acked(), next_});
  SLUICE_INVARIANT(acked() + acked_above + in_flight + lost == next_);
}

void Receiver::check_invariants() const {
  lanes_[index_of(wire::Lane::kOrdered)].check_invariants(received(wire::Lane::kOrdered) + kOrderedWindow);
  lanes_[index_of(wire::Lane::kBulk)].check_invariants(UINT64_MAX);
}

size_t Link::check_invariants(const Backlog& backlog) const {
  using enum wire::Lane;
  size_t packets = 0;
  std::array<uint64_t, kMaxLocators> data_bytes{};
  uint64_t least_number = 0;
  std::array<uint64_t, 2> in_flight{};
  for (const SentPacket& packet : sent_.packets()) {
    SLUICE_INVARIANT(least_number <= packet.number && packet.number < next_number_);
    least_number = packet.number + 1;
    packets++;
    SLUICE_INVARIANT(paths_.find(packet.route.path) && packet.route.port < context_.paths.source_ports);
    if (!packet.has_data()) continue;
    SLUICE_INVARIANT(sent_.span(packet.number) < kMaxNumbersInFlight);
    // No data goes to an address that might be a stranger's.
    SLUICE_INVARIANT(paths_.candidates()[packet.route.path].state != Candidate::State::kUnproven);
    data_bytes[packet.route.path] += packet.size;
    const wire::Lane lane = lane_of(packet.type);
    // A BYE settles the bulk lane with packets still in flight.
    if (packet.range.end > acked(lane)) in_flight[index_of(lane)] += packet.range.size();
  }
  for (uint8_t index = 0; index < kMaxLocators; index++) {
    const Path* path = paths_.find(index);
    if (!path) continue;
    SLUICE_INVARIANT(path->in_flight() == data_bytes[index] && path->window() > 0);
    SLUICE_INVARIANT(wire::kMinPacket <= path->packet_size() && path->packet_size() <= wire::kMaxPacket);
  }
  SLUICE_INVARIANT(paths_.has_one_up() == std::ranges::any_of(paths_.candidates(), &Candidate::is_up));
  for (const wire::Lane lane : {kOrdered, kBulk})
    lanes_[index_of(lane)].check_invariants(in_flight[index_of(lane)]);

  // Only what the message layer offered has left, and no more than the peer can store.
  const uint64_t ordered_sent = lanes_[index_of(kOrdered)].next();
  SLUICE_INVARIANT(ordered_sent <= backlog.ordered_end);
  SLUICE_INVARIANT(ordered_sent <= acked(kOrdered) + Receiver::kOrderedWindow);
  SLUICE_INVARIANT(lanes_[index_of(kBulk)].next() <= backlog.bulk_end);

  // A peer that owes an ack is on the clock, so its death cannot hang us.
  SLUICE_INVARIANT(!has_unacked_data() || liveness_.is_waiting());
  receiver_.check_invariants();
  return packets;
}

}  // namespace sluice::transport
