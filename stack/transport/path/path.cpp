#include "stack/transport/path/path.hpp"

namespace sluice::transport {
namespace {

// Less than this is the usual scatter of samples.
constexpr Duration kLeastExcess = 4us;
constexpr uint8_t kMarksOfAllPorts = 16;
constexpr uint64_t kPacketsPerMark = 8;

}  // namespace

Path::Path(PathMtu mtu, uint64_t first_number) : congestion_(mtu.packet_size(), first_number), mtu_(mtu) {}

void Path::on_acked(const SentPacket& packet, Time now) {
  acked_.on_acked(packet.number, now);
  working_port_ = packet.route.port;
  if (working_port_ == home_port_) acked_at_home_.on_acked(packet.number, now);
  if (spray) spray->on_acked(working_port_, packet.number, packet.is_overtaken, now);
  if (packet.has_data()) {
    in_flight_ -= packet.size;
    mtu_.on_data_acked(packet.size);
  } else if (packet.is_mtu_probe) {
    mtu_.on_probe_acked(packet.size, now);
  }
}

void Path::on_port_delay(uint8_t port, Duration delay, bool is_marked, Time now) {
  const Duration usual = round_trip_.smoothed();
  if (delay - usual > (is_marked ? Duration{} : std::max(usual / 8, kLeastExcess)))
    spray->on_slow(port, delay - usual, usual, now);
}

bool Path::on_sample(const RoundTripSample& sample, uint8_t port, bool is_marked, Time now) {
  round_trip_.add(sample);
  if (!spray) return is_marked;
  on_port_delay(port, sample.network, is_marked, now);
  // Marks on some ports ask for other ports. Only marks on all of them ask for a smaller window.
  marks_in_a_row_ = is_marked ? std::min<uint8_t>(marks_in_a_row_ + 1, kMarksOfAllPorts) : 0;
  return marks_in_a_row_ >=
         std::clamp<uint64_t>(window() / (kPacketsPerMark * packet_size()), 1, kMarksOfAllPorts);
}

void Path::on_lost(const SentPacket& packet, uint64_t next_number, Time now, Counters& counters) {
  if (!packet.has_data()) return on_vanished(packet, now);
  in_flight_ -= packet.size;
  congestion_.on_lost(packet.number);
  if (spray) spray->on_lost(packet.route.port, packet.number, round_trip_.smoothed(), now);
  if (mtu_.on_data_lost(packet.size, packet.number, next_number)) counters.mtu_black_holes++;
}

void Path::on_vanished(const SentPacket& packet, Time now) {
  if (packet.has_data()) {
    in_flight_ -= packet.size;
  } else if (packet.is_mtu_probe) {
    mtu_.on_probe_lost(packet.size, now);
  }
}

void Path::on_ack(const AckEvent& ack, Counters& counters) {
  const AckOutcome outcome = congestion_.on_ack(ack, round_trip_);
  if (outcome.window_was_cut) counters.window_cuts++;
  recent_cuts_ = static_cast<uint8_t>(
      std::clamp(recent_cuts_ + (outcome.window_was_cut ? kCut : -1), 0, 2 * kCongested));
  if (outcome.began_drain) counters.window_drains++;
  round_trip_.raise_minimum(outcome.least_round_trip);
}

void Path::start_afresh_beside(const Path& other) {
  congestion_ = {packet_size(), acked_.end};
  congestion_.take_foreign_delay_of(other.congestion_);
  pacer_ = {};
}

void Path::move_home(uint8_t port) {
  if (std::exchange(home_port_, port) != port) acked_at_home_ = {};
}

void Path::on_answered(uint8_t port, uint64_t number, Time now) {
  acked_.end = std::max(acked_.end, number + 1);
  working_port_ = port;
  if (port == home_port_) acked_at_home_.on_acked(number, now);
  if (spray) spray->on_answered(port, number, now);
  // The peer's driver may be fastest with packets from the port that it sends to.
  if (port == 0) move_home(0);
}

bool Path::on_port_silent(uint8_t port, Time now) {
  if (spray) spray->on_silent(port, now);
  if (port != home_port_ || port == working_port_) return false;
  move_home(working_port_);
  return true;
}

}  // namespace sluice::transport
