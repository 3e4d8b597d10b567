#include "stack/transport/link.hpp"

#include <bit>
#include <new>
#include <utility>

namespace sluice::transport {
namespace {

using wire::Header;
using wire::Lane;
using wire::PacketType;

constexpr Duration kMinProbeGap = 50us;

// A silence of this length is more than the shortest tick of a peer that computes, so other routes are tried.
constexpr Duration kSearchAfter = 2ms;
constexpr Duration kSearchAllPathsAfter = 6ms;
// Each search draws PINGs from the peer, which a slow host then answers late, and so draws the next search.
constexpr Duration kIdleSearchAfter = 250ms;
constexpr Duration kSearchLessAfter = 250ms;
constexpr int kProbesPerLateSearch = 4;
// A queue on one route may hold its packets for about so long, while those of others pass.
constexpr Duration kLongestDetour = 4ms;
constexpr int kMostDetourFactor = 8;

// A challenge's subject.
struct Token {
  uint32_t number;  // the low bits of its packet's
  Route route;
  uint16_t unused = 0;
};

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

Link::Link(LinkContext& context, std::span<const Candidate> candidates)
    : context_(context),
      next_number_(context.paths.first_number),
      lanes_{SendLane(context.first_offset), SendLane(context.first_offset)},
      sent_(context.sent_packets),
      paths_(context.paths, candidates),
      receiver_(context.paths.first_number, context.first_offset) {}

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
    paths_.ecn().set_peer_has_suspended((header.flags & Header::kNoEcn) != 0);
  }
  paths_.on_crossed(header.length, arrival.now);
  if (header.flags & Header::kSawDuplicate) [[unlikely]]
    sent_.on_needless_resend();
  if (!sent_.empty()) {
    last_ack_ = {wire::widen(header.ack, next_number_), arrival, header.ack_delay, header.ring_wait,
                 header.flags};
    ack_is_deferred_ = packet.sack().empty();
    if (!ack_is_deferred_) [[unlikely]]
      on_ack(packet.sack());
  }
  return receiver_.on_packet(packet, arrival, counters(), context_.acks);
}

void Link::on_ack(wire::SackView sack) {
  const Time now = last_ack_.arrival.now;
  const bool data_was_owed = has_unacked_data();
  uint64_t data_bytes = 0;
  unsigned acked_paths = 0;  // a bit for each tally that is set
  uint8_t newest_path = 0;
  std::array<Tally, kMaxLocators> tallies;
  sent_.acknowledge(last_ack_.cumulative, sack, now, [&](const SentPacket& sent) {
    const auto [index, port] = sent.route;
    paths_[index].on_acked(sent, now);
    if (sent.has_data()) {
      lanes_[index_of(lane_of(sent.type))].on_acked(sent.range);
      data_bytes += sent.size;
    }
    Tally& tally = tallies[index];
    if ((std::exchange(acked_paths, acked_paths | 1U << index) >> index & 1) == 0) {
      tally.first_sent = sent.sent;
      tally.first_port = port;
      tally.packets = 0;
    }
    tally.newest_sent = sent.sent;
    tally.newest = sent.number;
    tally.newest_port = port;
    tally.packets++;
    tally.has_newest = false;
    newest_path = index;
  });
  if (acked_paths == 0) return;
  tallies[newest_path].has_newest = true;

  // The flag does not say which path was marked, so the one with the longest queue is taken.
  int marked = -1;
  Duration longest_queue = Duration::min();
  for (unsigned left = acked_paths; left != 0; left &= left - 1) {
    const int index = std::countr_zero(left);
    Path& path = paths_[index];
    const bool has_mark = (last_ack_.flags & Header::kMarked) != 0;
    const RoundTripSample sample = sample_of(tallies[index]);
    // The packets of a slow port are never the newest of an ack. They may have waited for this one.
    if (path.spray)
      path.on_port_delay(tallies[index].first_port,
                         last_ack_.sample(tallies[index].first_sent + context_.acks.max_delay).network, false,
                         now);
    const bool is_marked = path.on_sample(sample, tallies[index].newest_port, has_mark, now);
    const Duration queue = sample.network - path.round_trip().minimum();
    if (is_marked && queue > std::exchange(longest_queue, std::max(longest_queue, queue))) marked = index;
    paths_.on_acked({static_cast<uint8_t>(index), tallies[index].newest_port}, now);
  }
  paths_.on_crossed(data_bytes, now);
  detect_losses(now);
  for (unsigned left = acked_paths; left != 0; left &= left - 1) {
    const int index = std::countr_zero(left);
    on_path_acked(index, tallies[index], index == marked);
  }
  if (!sent_.empty() && !has_unacked_data()) [[unlikely]]
    sent_.forget_if_only_tail_probes();
  liveness_.on_answer(now);
  if (data_bytes > 0 || !data_was_owed) liveness_.on_progress(now, !sent_.empty() || has_unacked_data());
}

// An ack gives the times of its newest packet. That of another path may have come at any time since the last
// ack.
inline RoundTripSample Link::sample_of(const Tally& tally) const {
  const auto [total, network, ring_wait, uncertainty] = last_ack_.sample(tally.newest_sent);
  const Duration doubt =
      tally.has_newest ? Duration{}
                       : std::clamp(last_ack_.arrival.now - liveness_.last_answer(), Duration{}, network);
  return {total, network - doubt, ring_wait + doubt, uncertainty + doubt};
}

void Link::on_path_acked(uint8_t index, const Tally& tally, bool is_marked) {
  Path& path = paths_[index];
  path.on_ack({.now = last_ack_.arrival.now,
               .newest = tally.newest,
               .next_number = next_number_,
               .packets = tally.packets,
               .packet_size = path.packet_size(),
               .sample = sample_of(tally),
               .is_marked = is_marked,
               .first_sent = tally.first_sent + context_.acks.max_delay,
               .send_time = context_.send_time,
               .routes_differ = path.spray && path.spray->has_reordered()},
              counters());
}

void Link::on_response(uint64_t subject, Time now) {
  const auto token = std::bit_cast<Token>(subject);
  const uint64_t number = wire::widen(token.number, next_number_);
  if (number >= next_number_) return;
  paths_.on_response(token.route, number, now);
  liveness_.on_answer(now);
  apply_deferred_ack();
  detect_losses(now);
}

// Since when nothing has been seen to move on this packet's way.
Time Link::quiet_since(const SentPacket& packet) const {
  const Path& path = paths_[packet.route.path];
  return std::max(packet.sent,
                  (path.acked().end > packet.number ? path.acked(packet.route.port) : path.acked()).at);
}

// Of the oldest packet. A later packet of another route proves nothing, unless it left far later.
Time Link::loss_time() const {
  if (!is_oldest_overtaken()) [[likely]]
    return kNever;
  const SentPacket& packet = sent_.oldest();
  const Path& path = paths_[packet.route.path];
  if (path.acked(packet.route.port).end > packet.number) return sent_.loss_time(path.round_trip().smoothed());
  const Duration detour =
      std::max(2 * probe_gap(path), std::min(sent_.reorder_factor(), kMostDetourFactor) * kLongestDetour);
  return sent_.newest_acked_sent() >= quiet_since(packet) + detour ? packet.sent : kNever;
}

void Link::detect_losses(Time now) {
  while (loss_time() <= now) {
    const SentPacket& packet = sent_.oldest();
    Path& path = paths_[packet.route.path];
    if (path.acked(packet.route.port).end > packet.number) {
      path.on_lost(packet, next_number_, now, counters());
    } else {
      paths_.on_vanished(packet, now);
    }
    if (packet.has_data()) {
      lanes_[index_of(lane_of(packet.type))].on_lost(packet.range);
    } else {
      if (context_.repeats_lost_pings || !paths_.has_one_up()) ping();
    }
    sent_.give_up_oldest();
    checked_at_ = kLongAgo;
  }
}

bool Link::has_unacked_data() const {
  return lanes_[0].acked() < lanes_[0].next() || lanes_[1].acked() < lanes_[1].next();
}

bool Link::has_nothing_to_send(const Backlog& backlog, Time now) const {
  return lanes_[0].has_sent(backlog.ordered_end) && lanes_[1].has_sent(end_of(Lane::kBulk, backlog)) &&
         now < receiver_.acks().due() && !ping_due_ && pausing_ == backlog.pause_peer &&
         !paths_[paths_.latest().path].wants_mtu_probe(now) && !paths_.wants_challenge(now);
}

bool Link::plan_packet(const Backlog& backlog, std::byte* buffer, Time now, PlannedPacket& packet) {
  // The end of a pause must get through. A PING sees to that: probes follow it until an ack comes.
  if (std::exchange(pausing_, backlog.pause_peer) && !pausing_) [[unlikely]]
    ping();
  if (paths_.wants_challenge(now)) [[unlikely]] {
    if (plan_challenge(buffer, now, packet)) return true;
  }
  if (!paths_.has_room(now) || sent_.span(next_number_) >= kMaxNumbersInFlight) [[unlikely]]
    apply_deferred_ack();
  const bool probe_mtu = latest_path().wants_mtu_probe(now);
  packet.route = paths_.home_route();
  // A ping goes ahead of data: a link's first then measures the path before its own queue has built up.
  const std::optional<Lane> lane =
      probe_mtu || ping_due_ ? std::nullopt : lane_to_send(backlog, now, packet.route);
  if (!lane && !probe_mtu && !ping_due_ && now < receiver_.acks().due()) return false;

  start_packet(buffer, now, packet);
  if (lane) {
    plan_data(*lane, backlog, now, packet);
  } else if (probe_mtu || ping_due_) {
    plan_ping(probe_mtu, packet);
  } else {
    packet.route = paths_.ack_route(
        backlog.granted_end - std::min(backlog.granted_end, receiver_.received(Lane::kBulk)), now);
    return true;
  }
  const Header& header = *packet.header;
  const bool is_tail_probe = !lane && !probe_mtu && std::exchange(ping_is_tail_probe_, false);
  sent_.add({header.number, now, packet.range, header.length, header.type, packet.is_mtu_probe, packet.route,
             false, is_tail_probe});
  liveness_.on_sent(now);
  return true;
}

inline void Link::start_packet(std::byte* buffer, Time now, PlannedPacket& packet) {
  Header& header = *(packet.header = new (buffer) Header);
  header.number = next_number_++;
  if (pausing_) header.flags |= Header::kPause;
  if (paths_.ecn().is_suspended()) header.flags |= Header::kNoEcn;
  header.floor_distance =
      static_cast<uint16_t>(std::min<uint64_t>(sent_.span(header.number), Header::kSaturated));
  receiver_.acks().write(header, buffer + wire::kHeaderSize, now);
  header.length = wire::kOverhead + header.sack_size;
}

// It is not among the packets in flight: on a dead route it would hold up the repair of those behind it.
bool Link::plan_challenge(std::byte* buffer, Time now, PlannedPacket& packet) {
  const std::optional<Route> route = paths_.take_challenge(!liveness_.is_overdue(now), now);
  if (!route) return false;
  start_packet(buffer, now, packet);
  packet.header->type = PacketType::kPing;
  packet.route = *route;
  packet.challenge = {
      .type = wire::ControlMessage::Type::kChallenge,
      .scope = search_,
      .subject = std::bit_cast<uint64_t>(Token{static_cast<uint32_t>(packet.header->number), *route})};
  if (!paths_.wants_challenge(now)) search_ = wire::SearchScope::kNone;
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

// Resends go first, and then the ordered lane, so that a long transfer holds up no small message. The bulk
// lane gets a share when both stay busy.
std::optional<Lane> Link::lane_to_send(const Backlog& backlog, Time now, Route& route) {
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
  if (sent_.span(next_number_) >= kMaxNumbersInFlight) return std::nullopt;
  const std::optional<Route> free_route = paths_.data_route(unsent(backlog), now);
  if (!free_route) return std::nullopt;
  route = *free_route;
  if (is_contested) turn_ = (turn_ + 1) % kTurns;
  return lane;
}

void Link::plan_data(Lane lane, const Backlog& backlog, Time now, PlannedPacket& packet) {
  Header& header = *packet.header;
  SendLane& source = lanes_[index_of(lane)];
  Path& path = latest_path();
  const uint64_t room = path.packet_size() - header.length;
  if (source.has_lost()) [[unlikely]] {
    packet.range = source.take_lost(room);
    header.flags |= Header::kResend | Header::kAckNow;
    counters().retransmits++;
    retransmits_++;
    loss_meter_.on_resend(next_number_, now);
  } else {
    packet.range = source.take_new(room, end_of(lane, backlog));
  }
  header.type = lane == Lane::kOrdered ? PacketType::kOrdered : PacketType::kBulk;
  header.offset = static_cast<uint32_t>(packet.range.begin);
  header.length += packet.range.size();

  // We will be waiting for this one's ack: it fills the window, or may complete a send.
  const bool fills_window = path.in_flight() + header.length >= path.window();
  if (fills_window || (lane == Lane::kBulk && packet.range.end == backlog.bulk_end))
    header.flags |= Header::kAckNow;
  path.on_data_sent(header.length, now);
  if (path.spray) path.spray->on_sent(packet.route.port, header.number);
}

void Link::plan_ping(bool is_mtu_probe, PlannedPacket& packet) {
  packet.header->type = PacketType::kPing;
  packet.header->flags |= Header::kAckNow;
  packet.is_mtu_probe = is_mtu_probe;
  if (is_mtu_probe) {
    packet.route = paths_.latest();
    packet.header->length = static_cast<uint16_t>(latest_path().start_mtu_probe());
    counters().mtu_probes++;
  } else {
    ping_due_ = false;
    if (std::exchange(probes_oldest_, false) && !sent_.empty()) packet.route = sent_.oldest().route;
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
  const Duration gap = probe_gap(paths_[sent_.oldest().route.path]);
  return liveness_.probe_time(is_oldest_overtaken() ? std::max(gap, kLongestDetour / 4) : gap,
                              context_.timeouts);
}

// When to challenge the route of an overtaken packet. The pauses double, whatever comes by other routes.
Time Link::check_time() const {
  if (!is_oldest_overtaken()) [[likely]]
    return kNever;
  const Time since = quiet_since(sent_.oldest());
  const Time last = std::max(since, checked_at_);
  const Duration gap = probe_gap(paths_[sent_.oldest().route.path]) * 5 / 8;
  return last + std::max({gap, kMinProbeGap, last - since});
}

Duration Link::probe_gap(const Path& path) const {
  const Duration usual = path.round_trip().smoothed() + path.round_trip().host_delay();
  return std::max(2 * usual + context_.acks.max_delay, kMinProbeGap);
}

Time Link::deadline() const {
  return std::min({receiver_.acks().due(), loss_time(), check_time(), probe_time(),
                   liveness_.peer_deadline(context_.timeouts), paths_.pacing_deadline()});
}

Link::TimerResult Link::on_timer(Time now) {
  apply_deferred_ack();
  if (now >= liveness_.peer_deadline(context_.timeouts)) return TimerResult::kSilent;
  detect_losses(now);
  if (sent_.empty() && !has_unacked_data() && !ping_due_) liveness_.on_progress(now, false);
  paths_.on_timer(now);
  if (now >= check_time()) {
    checked_at_ = now;
    paths_.check_overtaken(sent_.oldest().route);
  }
  if (now < probe_time()) return TimerResult::kNothing;
  if (sent_.empty() && !keep_alive_) {
    liveness_.on_idle_timeout(now);
    return TimerResult::kUnused;
  }
  ping_due_ = true;
  // The wait starts now even if the driver lends no buffer for the ping.
  liveness_.on_sent(now);
  if (sent_.empty()) {
    counters().heartbeats++;
    for (SendLane& lane : lanes_) lane.shrink();
    receiver_.shrink();
    paths_.shrink();
    return TimerResult::kIdle;
  }
  on_tail_probe(now);
  return TimerResult::kNothing;
}

void Link::on_tail_probe(Time now) {
  counters().tail_probes++;
  ping_is_tail_probe_ = true;
  // A PING on a dead route would be overtaken in its turn, without end.
  probes_oldest_ = !is_oldest_overtaken();
  liveness_.on_probe_due();
  const Duration round_trip = paths_.preferred().round_trip().smoothed();
  const Duration silence = liveness_.silence(now) - 2 * round_trip;
  if (liveness_.is_overdue(now - 4 * round_trip)) paths_.ecn().on_silence(now);
  if (silence < (has_unacked_data() ? kSearchAfter : kIdleSearchAfter) && paths_.has_one_up()) return;
  if (silence > kSearchLessAfter && ++long_probes_ % kProbesPerLateSearch != 0) return;
  const bool is_long = silence > kSearchAllPathsAfter || !paths_.has_one_up();
  search_ = is_long ? wire::SearchScope::kAllPaths : wire::SearchScope::kPathsInUse;
  paths_.search(search_);
}

}  // namespace sluice::transport
