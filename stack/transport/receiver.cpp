#include "stack/transport/receiver.hpp"

namespace sluice::transport {
namespace {

using wire::Header;
using wire::Lane;

[[gnu::cold]] bool drop(uint64_t& counter) {
  counter++;
  return false;
}

}  // namespace

bool Receiver::open(const wire::PacketView& packet, MutableBytes bytes, security::ReceiveKeys& keys,
                    Counters& counters) {
  const uint64_t number = packet.header().number;
  return keys.open(number, bytes) || drop(keys.expired(number) ? counters.drop_replay : counters.drop_auth);
}

bool Receiver::accepts(const wire::PacketView& packet, Expected expected, Counters& counters) const {
  if (!acks_.is_fresh(packet.header().number)) return drop(counters.drop_replay);
  const bool encrypted = (packet.header().flags & Header::kEncrypted) != 0;
  if (encrypted != expected.encrypted || !packet.well_formed() || !is_possible(packet, expected.granted_end))
    return drop(counters.drop_malformed);
  return true;
}

bool Receiver::is_possible(const wire::PacketView& packet, uint64_t granted_end) const {
  const Header& header = packet.header();
  if (header.floor_distance > header.number && header.floor_distance != Header::kSaturated) return false;
  if (!carries_data(header.type)) return true;
  const Lane lane = lane_of(header.type);
  const uint64_t limit = lane == Lane::kOrdered ? received(lane) + kOrderedWindow : granted_end;
  const uint64_t offset = wire::widen(header.offset, received(lane));
  return offset < limit && packet.payload().size() <= limit - offset;
}

std::optional<Delivery> Receiver::on_packet(const wire::PacketView& packet, Arrival arrival,
                                            Counters& counters, AckPolicy policy) {
  const Header& header = packet.header();
  acks_.on_packet(header, arrival, policy);
  if (arrival.is_marked) counters.ecn_marks++;
  if (!carries_data(header.type)) return std::nullopt;

  const Lane lane = lane_of(header.type);
  const uint64_t contiguous_end = received(lane);
  const uint64_t offset = wire::widen(header.offset, contiguous_end);
  const Bytes payload = packet.payload();
  if (!lanes_[index_of(lane)].add({offset, offset + payload.size()})) [[unlikely]] {
    counters.needless_retransmits++;
    acks_.on_duplicate_data();
    return std::nullopt;
  }
  const uint64_t start = std::max(offset, contiguous_end);
  return Delivery{lane, start, payload.subspan(start - offset)};
}

}  // namespace sluice::transport
