#include "stack/transport/link.hpp"

#include <new>
#include <utility>

namespace sluice::transport {
namespace {

using wire::Header;
using wire::Lane;
using wire::PacketType;

constexpr Duration kMinProbeGap = 50us;

// The ordered lane's turns hold 64 KiB at an MTU of 1500.
constexpr int kOrderedTurns = 48;
constexpr int kTurns = 64;

}  // namespace

RoundTripSample Link::ReceivedAck::sample(Time sent) const {
  const Duration total = arrival.now - sent;
  if (ack_delay == Header::kSaturated || ring_wait == Header::kSaturated) return {total, {}, total, total};
  const Duration there = ring_wait * wire::kTick;
  const Duration waits = there + arrival.ring_wait;
  return {total, std::max(total - ack_delay * wire::kTick - waits, Duration{}), waits,
          ((flags & Header::kTimed) != 0 ? Duration{} : there) +
              (arrival.is_timed ? Duration{} : arrival.ring_wait)};
}

Link::Link(LinkContext& context, SocketAddress remote, uint32_t max_packet)
    : context_(context),
      next_number_(context.first_number),
      lanes_{SendLane(context.first_offset), SendLane(context.first_offset)},
      sent_(context.sent_packets),
      path_(remote, max_packet, context.first_number),
      receiver_(context.first_number, context.first_offset) {}

bool Link::is_ack_possible(const wire::PacketView& packet) const {
  if (wire::widen(packet.header().ack, next_number_) > next_number_) return false;
  const wire::SackView sack = packet.sack();
  return sack.empty() || (sack.first() <= next_number_ && sack.end() <= next_number_);
}

std::optional<Delivery> Link::on_packet(const wire::PacketView& packet, Arrival arrival) {
  const Header& header = packet.header();
  apply_deferred_ack();
  if (receiver_.acks().is_newest(header.number)) {
    paused_ = (header.flags & Header::kPause) != 0;
    path_.ecn().set_peer_has_suspended((header.flags & Header::kNoEcn) != 0);
  }
  path_.on_crossed(header.length, arrival.now);
  if (header.flags & Header::kSawDuplicate) [[unlikely]]
    sent_.on_needless_resend();
  if (!sent_.empty()) {
    last_ack_ = {wire::widen(header.ack, next_number_), arrival, header.ack_delay, header.ring_wait,
                 header.flags};
    ack_is_deferred_ = packet.sack().empty();
    if (!ack_is_deferred_) [[unlikely]]
      on_ack(packet.sack());
  }
  return receiver_.on_packet(packet, arrival, context_.counters, context_.acks);
}

void Link::on_ack(wire::SackView sack) {
  const Time now = last_ack_.arrival.now;
  const bool data_was_owed = has_unacked_data();
  bool data_acked = false;
  const uint64_t was_in_flight = sent_.data_bytes();
  AckEvent ack{.now = now,
               .next_number = next_number_,
               .is_marked = (last_ack_.flags & Header::kMarked) != 0,
               .send_time = context_.send_time};
  Time newest_sent{};
  sent_.acknowledge(last_ack_.cumulative, sack, now, [&](const SentPacket& sent) {
    path_.on_acked(sent, now);
    if (sent.has_data()) lanes_[index_of(lane_of(sent.type))].on_acked(sent.range);
    data_acked |= sent.has_data();
    if (ack.packets++ == 0) ack.first_sent = sent.sent + context_.acks.max_delay;
    ack.newest = sent.number;
    newest_sent = sent.sent;
  });
  if (ack.packets == 0) return;

  ack.sample = last_ack_.sample(newest_sent);
  path_.on_sample(ack.sample);
  path_.on_crossed(was_in_flight - sent_.data_bytes(), now);
  detect_losses(now);
  ack.packet_size = path_.packet_size();
  path_.on_ack(ack, context_.counters);
  liveness_.on_answer(now);
  if (data_acked || !data_was_owed) liveness_.on_progress(now, !sent_.empty() || has_unacked_data());
}

void Link::detect_losses(Time now) {
  sent_.detect_losses(now, path_.round_trip().smoothed(), [&](const SentPacket& packet) {
    path_.on_lost(packet, next_number_, now, context_.counters);
    if (packet.has_data()) {
      lanes_[index_of(lane_of(packet.type))].on_lost(packet.range);
    } else {
      ping_due_ |= context_.repeats_lost_pings;
    }
  });
}

bool Link::has_unacked_data() const {
  return lanes_[0].acked() < lanes_[0].next() || lanes_[1].acked() < lanes_[1].next();
}

bool Link::has_nothing_to_send(const Backlog& backlog, Time now) const {
  return lanes_[0].has_sent(backlog.ordered_end) && lanes_[1].has_sent(end_of(Lane::kBulk, backlog)) &&
         now < receiver_.acks().due() && !ping_due_ && pausing_ == backlog.pause_peer &&
         !path_.wants_mtu_probe(now);
}

bool Link::plan_packet(const Backlog& backlog, std::byte* buffer, Time now, PlannedPacket& packet) {
  // The end of a pause must get through. A PING sees to that: probes follow it until an ack comes.
  if (std::exchange(pausing_, backlog.pause_peer) && !pausing_) [[unlikely]]
    ping_due_ = true;
  if (!has_room(now)) [[unlikely]]
    apply_deferred_ack();
  const bool probe_mtu = path_.wants_mtu_probe(now);
  // A ping goes ahead of data: a link's first then measures the path before its own queue has built up.
  const std::optional<Lane> lane = probe_mtu || ping_due_ ? std::nullopt : lane_to_send(backlog, now);
  if (!lane && !probe_mtu && !ping_due_ && now < receiver_.acks().due()) return false;

  Header& header = *(packet.header = new (buffer) Header);
  header.number = next_number_++;
  if (pausing_) header.flags |= Header::kPause;
  if (path_.ecn().is_suspended()) header.flags |= Header::kNoEcn;
  header.floor_distance =
      static_cast<uint16_t>(std::min<uint64_t>(sent_.span(header.number), Header::kSaturated));
  receiver_.acks().write(header, buffer + wire::kHeaderSize, now);
  header.length = wire::kOverhead + header.sack_size;
  if (lane) {
    plan_data(*lane, backlog, now, packet);
  } else if (probe_mtu || ping_due_) {
    plan_ping(probe_mtu, packet);
  } else {
    return true;
  }
  sent_.add({header.number, now, packet.range, header.length, header.type, packet.is_mtu_probe});
  liveness_.on_sent(now);
  return true;
}

uint64_t Link::end_of(Lane lane, const Backlog& backlog) const {
  if (lane == Lane::kBulk) return backlog.holds_bulk ? 0 : backlog.bulk_end;
  return paused_ ? 0 : std::min(backlog.ordered_end, acked(lane) + Receiver::kOrderedWindow);
}

bool Link::has_new(Lane lane, const Backlog& backlog) const {
  const uint64_t least = lane == Lane::kOrdered && backlog.full_packets_only ? payload_room() : 1;
  return lanes_[index_of(lane)].next() + least <= end_of(lane, backlog);
}

bool Link::has_room(Time now) const {
  return path_.allows_data(sent_.data_bytes(), now) && sent_.span(next_number_) < kMaxNumbersInFlight;
}

// Resends go first, and then the ordered lane, so that a long transfer holds up no small message. The bulk
// lane gets a share when both stay busy.
std::optional<Lane> Link::lane_to_send(const Backlog& backlog, Time now) {
  Lane lane = Lane::kOrdered;
  bool is_contested = false;
  if (lanes_[0].has_lost() || lanes_[1].has_lost()) [[unlikely]] {
    if (!lanes_[0].has_lost()) lane = Lane::kBulk;
  } else if (has_new(Lane::kBulk, backlog)) {
    is_contested = has_new(Lane::kOrdered, backlog);
    if (!is_contested) turn_ = 0;
    if (!is_contested || turn_ >= kOrderedTurns) lane = Lane::kBulk;
  } else if (!has_new(Lane::kOrdered, backlog)) {
    return std::nullopt;
  }
  if (!path_.allows_data(sent_.data_bytes(), now)) {
    path_.on_limited(now);
    return std::nullopt;
  }
  if (sent_.span(next_number_) >= kMaxNumbersInFlight) return std::nullopt;
  if (is_contested) turn_ = (turn_ + 1) % kTurns;
  return lane;
}

void Link::plan_data(Lane lane, const Backlog& backlog, Time now, PlannedPacket& packet) {
  Header& header = *packet.header;
  SendLane& source = lanes_[index_of(lane)];
  const uint64_t room = path_.packet_size() - header.length;
  if (source.has_lost()) [[unlikely]] {
    packet.range = source.take_lost(room);
    header.flags |= Header::kResend | Header::kAckNow;
    context_.counters.retransmits++;
    retransmits_++;
  } else {
    packet.range = source.take_new(room, end_of(lane, backlog));
  }
  header.type = lane == Lane::kOrdered ? PacketType::kOrdered : PacketType::kBulk;
  header.offset = static_cast<uint32_t>(packet.range.begin);
  header.length += packet.range.size();

  // We will be waiting for this one's ack: it fills the window, or may complete a send.
  const bool fills_window = sent_.data_bytes() + header.length >= path_.window();
  if (fills_window || (lane == Lane::kBulk && packet.range.end == backlog.bulk_end))
    header.flags |= Header::kAckNow;
  path_.on_data_sent(header.length, sent_.data_bytes(), now);
}

void Link::plan_ping(bool is_mtu_probe, PlannedPacket& packet) {
  packet.header->type = PacketType::kPing;
  packet.header->flags |= Header::kAckNow;
  packet.is_mtu_probe = is_mtu_probe;
  if (is_mtu_probe) {
    packet.header->length = static_cast<uint16_t>(path_.start_mtu_probe());
    context_.counters.mtu_probes++;
  } else {
    ping_due_ = false;
  }
}

// A probe carries no data: a peer that is merely slow then costs no resend, and its ack shows what is
// missing.
// When the next PING is due: a tail probe if an ack is owed, and otherwise a heartbeat.
Time Link::probe_time() const {
  if (ping_due_) return kNever;
  if (sent_.empty())
    return keep_alive_ ? liveness_.heartbeat_time(context_.timeouts)
                       : liveness_.idle_deadline(context_.timeouts);
  const Duration usual = path_.round_trip().smoothed() + path_.round_trip().host_delay();
  return liveness_.probe_time(std::max(2 * usual + context_.acks.max_delay, kMinProbeGap), context_.timeouts);
}

Time Link::deadline() const {
  return std::min({receiver_.acks().due(), sent_.loss_time(path_.round_trip().smoothed()), probe_time(),
                   liveness_.peer_deadline(context_.timeouts), path_.pacing_deadline()});
}

Link::TimerResult Link::on_timer(Time now) {
  apply_deferred_ack();
  if (now >= liveness_.peer_deadline(context_.timeouts)) return TimerResult::kSilent;
  detect_losses(now);
  if (sent_.empty() && !has_unacked_data() && !ping_due_) liveness_.on_progress(now, false);
  path_.on_timer(now);
  if (now < probe_time()) return TimerResult::kNothing;
  if (sent_.empty() && !keep_alive_) {
    liveness_.on_idle_timeout(now);
    return TimerResult::kUnused;
  }
  ping_due_ = true;
  // The wait starts now even if the driver lends no buffer for the ping.
  liveness_.on_sent(now);
  if (sent_.empty()) {
    context_.counters.heartbeats++;
    for (SendLane& lane : lanes_) lane.shrink();
    receiver_.shrink();
    return TimerResult::kNothing;
  }
  context_.counters.tail_probes++;
  if (liveness_.is_overdue(now - 4 * path_.round_trip().smoothed())) path_.ecn().on_silence(now);
  liveness_.on_probe_due();
  return TimerResult::kNothing;
}

}  // namespace sluice::transport
