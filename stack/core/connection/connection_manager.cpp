#include "stack/core/connection/connection_manager.hpp"

#include "base/format.hpp"
#include "stack/core/connection/candidates.hpp"
#include "stack/core/connection/datagram.hpp"

namespace sluice::core {
namespace {

// Enough for one GSO batch; then the next peer has its turn.
constexpr uint8_t kPacketsPerTurn = 44;
// Where nothing is batched, shorter runs share the links more evenly.
constexpr uint8_t kPacketsPerRun = 16;
// A rail that fails does so for many peers at once.
constexpr Duration kBetweenReports = 10min;
// So that even a short linger holds many tries.
constexpr Duration kClosingProbeGap = 2ms;
// One that takes longer has lost its core, unless the one before was as slow.
constexpr Duration kLongestLoneSend = 100us;
constexpr Duration kLongestSend = 1ms;
// A driver may say that it is empty while a socket that it seldom reads is not.
constexpr Duration kLongestUnread = 500us;

// A few turns are made equally long, since a short one costs nearly as much as a full one.
size_t turn_of(size_t packets) {
  if (packets <= kPacketsPerTurn || packets > 8 * kPacketsPerTurn) return kPacketsPerTurn;
  const size_t turns = (packets + kPacketsPerTurn - 1) / kPacketsPerTurn;
  return (packets + turns - 1) / turns;
}

// A timestamp comes from a clock that may be set, so it is believed only within bounds.
transport::Arrival arrival_of(const PacketBuffer& datagram, transport::Arrival burst) {
  burst.is_marked = (datagram.hints & PacketBuffer::kMarked) != 0;
  burst.is_timed = (datagram.hints & PacketBuffer::kTimed) != 0;
  if (burst.is_timed)
    burst.ring_wait = std::min(burst.ring_wait + kLongestUnread, Duration(datagram.waited_ns));
  return burst;
}

transport::AckPolicy ack_policy_for(const Config& config) {
  transport::AckPolicy policy =
      config.sends_by_system_call ? transport::kSparingAcks : transport::AckPolicy{};
  // A challenge on a long rail is overtaken by all that a short one carries meanwhile.
  if (config.attachment.has_rails()) policy.lateness = transport::ReplayWindow::kMostWidth / 2;
  return policy;
}

Peer initiator_of(const wire::Hello& hello, const wire::PacketView& packet) {
  wire::Address address;
  address.set_sockets(wire::locators_in(packet));
  return {.id = hello.initiator, .socket = address.socket, .more = address.more};
}

}  // namespace

ConnectionManager::ConnectionManager(const Context& context, const security::Identity& identity,
                                     PeerTable& peers, const RunningClock& clock)
    : peers_(peers),
      clock_(clock),
      context_{context,
               identity,
               peers,
               clock,
               {{.counters = context.counters,
                 .first_number = context.config.epochs.first_number,
                 .stripes = context.config.attachment.has_rails(),
                 .source_ports = context.config.attachment.source_ports,
                 .sprays_only_if_congested = context.config.attachment.first_port_is_fastest,
                 .run_length = context.config.sends_by_system_call ? kPacketsPerTurn : kPacketsPerRun,
                 .on_lasting_silence = [this](const auto& silent,
                                              const auto& used) { on_lasting_silence(silent, used); }},
                {context.config.peer_timeout},
                context.config.first_offset,
                {},
                false,
                ack_policy_for(context.config)},
               wire::ControlMessage::Type::kPadding,
               [this](Connection& from, const wire::ControlMessage& message) {
                 on_control_message(from, message);
               }},
      id_mask_(security::draw<uint32_t>(context.config.random)) {}

Connection& ConnectionManager::connection_to(PeerId peer, Time now) {
  if (Connection* known = find(peer)) return *known;
  if (peer >= connections_.size()) connections_.resize(peer + 1);
  const SocketAddress socket = peers_[peer].socket;
  connections_[peer] = std::make_unique<Connection>(context_, context_.engine.channel(peer), peer ^ id_mask_);
  Connection* connection = all_.emplace_back(connections_[peer].get());
  connection->stop_detector().set_traced(peers_[peer].traced);
  // A new id on a known port suggests that the process there has been replaced.
  for (const SocketAddress each : peers_.sockets_of(peer))
    on_peer_error({PeerError::Kind::kRefused, each}, now);
  connection->next_by_port = std::exchange(by_port_[socket.port % by_port_.size()], connection);
  pace_heartbeats();
  return *connection;
}

// Once a second, but no more than a thousand a second in all, and always several within the timeout.
void ConnectionManager::pace_heartbeats() {
  transport::Timeouts& timeouts = context_.links.timeouts;
  const transport::Timeouts before = timeouts;
  const Duration spread = std::max<Duration>(1s, static_cast<int64_t>(all_.size() - context_.ended) * 1ms);
  timeouts.heartbeat = std::min(spread, timeouts.peer_timeout / 4);
  timeouts.max_probe_gap = closing_ ? kClosingProbeGap : timeouts.heartbeat / 16;
  if (has_rare_heartbeats_ && !closing_) timeouts.heartbeat = timeouts.peer_timeout / 4;
  if (timeouts.heartbeat >= before.heartbeat && timeouts.max_probe_gap >= before.max_probe_gap) return;
  for (Connection* connection : all_) timers_.fire_by(connection, connection->deadline());
}

// A program that only pauses its computing for an exchange must not set off a heartbeat to every peer.
void ConnectionManager::follow_rest() {
  if (has_rare_heartbeats_ == resting_ || clock_.now() - resting_changed_at_ < 1s) return;
  has_rare_heartbeats_ = resting_;
  pace_heartbeats();
}

Connection& ConnectionManager::start_connecting(PeerId peer, Time now) {
  Connection& connection = connection_to(peer, now);
  connection.connect(now);
  schedule(connection);
  return connection;
}

void ConnectionManager::schedule(Connection& connection) {
  ready_.push(connection.peer());
  timers_.fire_by(&connection, connection.deadline());
}

void ConnectionManager::on_send(message::Channel& channel, bool may_hold) {
  const PeerId peer = channel.peer;
  Connection& connection = connect(peer);
  channel.use = message::Channel::Use::kOperations;
  if (channel.bulk_out.size() > 0) [[unlikely]] {
    connection.on_send_beside_bulk(clock_.now());
    deferred_.push(peer);
  }
  if (may_hold && connection.holds_for_batch(run_)) {
    held_.push(peer);
    if (!connection.has_full_batch()) return;
  }
  ready_.push(peer);
}

void ConnectionManager::flush_batches() {
  run_++;
  while (!held_.empty()) {
    const PeerId peer = held_.pop();
    connections_[peer]->release();
    ready_.push(peer);
  }
}

void ConnectionManager::run_deferred() {
  while (!deferred_.empty()) {
    const PeerId peer = deferred_.pop();
    message::MessageEngine::put_urgent_credit(context_.engine.channel(peer));
    run_deferred(*connections_[peer]);
  }
}

void ConnectionManager::run_deferred(Connection& connection) {
  // An ack may show a loss, or make room.
  if (connection.run_deferred() && !connection.has_nothing_to_send(clock_.now()))
    ready_.push(connection.peer());
  timers_.fire_by(&connection, connection.deadline());
}

void ConnectionManager::receive(std::span<PacketBuffer> packets, transport::Arrival burst) {
  const auto check_in_one_pass = [&](const wire::PacketView& packet) {
    const Connection* connection = find(packet.header().connection ^ id_mask_);
    return connection && connection->is_intact(packet);
  };
  for (const PacketBuffer& datagram : packets) {
    const transport::Arrival arrival = arrival_of(datagram, burst);
    for_each_packet(datagram, context_.counters, check_in_one_pass,
                    [&](MutableBytes packet, bool is_intact) { on_packet(packet, is_intact, arrival); });
  }
}

void ConnectionManager::on_packet(MutableBytes bytes, bool is_intact, transport::Arrival arrival) {
  const wire::PacketView packet(bytes);
  const wire::PacketType type = packet.header().type;
  if (type == wire::PacketType::kHello) [[unlikely]]
    return on_hello(packet, bytes, arrival.now);
  Connection* connection = find(packet.header().connection ^ id_mask_);
  if (!connection) [[unlikely]] {
    context_.counters.drop_foreign++;
    return;
  }
  if (type != wire::PacketType::kWelcome) [[likely]] {
    connection->on_packet(packet, bytes, is_intact, arrival);
  } else if (packet.well_formed()) {
    connection->on_welcome(bytes);
  } else {
    context_.counters.drop_malformed++;
  }
  (connection->has_nothing_to_send(arrival.now) ? deferred_ : ready_).push(connection->peer());
}

void ConnectionManager::on_hello(const wire::PacketView& packet, MutableBytes bytes, Time now) {
  Counters& counters = context_.counters;
  if (!packet.well_formed()) {
    counters.drop_malformed++;
    return;
  }
  const auto hello = load<wire::Hello>(packet.payload().data());
  if (hello.responder != context_.identity.address().id) {
    counters.drop_foreign++;
  } else if (!security::Handshake::is_authentic(context_.identity, bytes)) {
    counters.drop_auth++;
  } else if (const auto peer = peers_.find_or_add(initiator_of(hello, packet)); !peer || *peer == kSelf) {
    counters.drop_malformed++;
  } else {
    connection_to(*peer, now).on_hello(packet, now);
    ready_.push(*peer);
  }
}

void ConnectionManager::run_timers(Time now) {
  while (timers_.next() <= now) {
    Connection* connection = timers_.pop();
    connection->on_timer(now);
    if (now >= connection->next_check()) ask_about(*connection, now);
    found_overdue_ |= connection->is_overdue(now);
    ready_.push(connection->peer());
    // run_deferred() sets the timer too, but only after a transmit(), and the driver may lend nothing.
    const Time deadline = std::min(connection->deadline(), connection->next_check());
    timers_.fire_by(connection, deadline > now ? deadline : now + kTimerRetry);
  }
}

size_t ConnectionManager::transmit(std::span<PacketBuffer> buffers, Time now) {
  size_t count = 0;
  while (count < buffers.size() && !ready_.empty()) {
    Connection* connection = find(ready_.pop());
    if (!connection) continue;
    const size_t first = count;
    const size_t turn = turn_of(connection->unsent_packets());
    const size_t end = std::min(buffers.size(), count + turn);
    while (count < end && connection->write(buffers[count], now)) {
      context_.counters.tx_bytes += buffers[count++].size;
      // A lone message leaves sooner for this.
      if (count == first + 1 && connection->has_nothing_to_send(now)) break;
    }
    connection->end_turn();
    if (connection->is_pausing()) [[unlikely]]
      held_.push(connection->peer());
    if (count == end) ready_.push(connection->peer());
    if (count > first) {
      deferred_.push(connection->peer());
    } else {
      run_deferred(*connection);
    }
    // The peer can check these while we seal the next.
    if (count - first == turn) break;
  }
  context_.counters.tx_frames += count;
  return count;
}

// It follows long sends quickly, as those are the ones that a full window is made of.
void ConnectionManager::on_transmitted(Duration took) {
  context_.time_in_driver += took;
  Duration& usual = context_.links.send_time;
  const Duration believed = std::clamp(std::exchange(last_send_, took), kLongestLoneSend, kLongestSend);
  usual += (std::min(took, believed) - usual) / (took > usual ? 2 : 32);
}

void ConnectionManager::on_peer_error(const PeerError& error, Time now) {
  if (error.kind == PeerError::Kind::kDaemonGone) {
    context_.daemon_missed_at = now;
    return;
  }
  for (Connection* each = by_port_[error.peer.port % by_port_.size()]; each; each = each->next_by_port) {
    if (each->on_peer_error(error, now)) return schedule(*each);
  }
}

void ConnectionManager::on_lasting_silence(const transport::Candidate& silent,
                                           const transport::Candidate& used) {
  if (clock_.now() < next_report_[silent.rail]) return;
  next_report_[silent.rail] = clock_.now() + kBetweenReports;
  const Attachment& own = context_.config.attachment;
  const auto uses_it = [&](const Connection* each) { return each->has_candidate(silent); };
  const auto connection = std::ranges::find_if(all_, uses_it);
  context_.config.report(
      fmt::format("nothing passes from {}, so traffic goes from {} until it does{}; check the cables, "
                  "switches and routes",
                  describe(own, {&silent, 1}), describe(own, {&used, 1}),
                  connection == all_.end() ? "" : ", to peer " + (*connection)->name()));
}

void ConnectionManager::set_traced(bool traced) {
  if (traced == (context_.tracing == wire::ControlMessage::Type::kTraced)) return;
  context_.tracing = traced ? wire::ControlMessage::Type::kTraced : wire::ControlMessage::Type::kUntraced;
  context_.links.repeats_lost_pings = true;
  for (Connection* connection : all_) {
    connection->ping();
    ready_.push(connection->peer());
  }
}

void ConnectionManager::ask_about(Connection& silent, Time now) {
  silent.stop_detector().on_check(now);
  const wire::EndpointId subject = peers_[silent.peer()].id;
  if (on_answer(kSelf, silent, context_.config.process_state_of(subject))) return;
  for (const PeerId peer : silent.indirect_probe().choose(silent.peer(), peers_, now, context_.config)) {
    if (!may_ask(peer)) continue;
    connection_to(peer, now).ask({.type = wire::ControlMessage::Type::kQuestion, .subject = subject});
    ready_.push(peer);
  }
}

void ConnectionManager::knock(PeerId peer) {
  if (!may_ask(peer)) return;
  connection_to(peer, clock_.now()).knock();
  ready_.push(peer);
}

bool ConnectionManager::may_ask(PeerId peer) const {
  const message::Channel& channel = context_.engine.channel(peer);
  if (channel.transport != this || !channel.life.is_peer_active()) return false;
  // A HELLO to the former owner of a port would make the present one suspect.
  const SocketAddress socket = peers_[peer].socket;
  for (const Connection* each = by_port_[socket.port % by_port_.size()]; each && !find(peer);
       each = each->next_by_port) {
    if (peers_[each->peer()].socket == socket && peers_[each->peer()].has_ips_of(peers_[peer])) return false;
  }
  return true;
}

void ConnectionManager::on_control_message(Connection& from, const wire::ControlMessage& message) {
  if (message.type == wire::ControlMessage::Type::kQuestion) {
    from.send_control({.type = wire::ControlMessage::Type::kAnswer,
                       .state = context_.config.process_state_of(message.subject),
                       .subject = message.subject});
  } else if (message.type == wire::ControlMessage::Type::kAnswer) {
    if (Connection* silent = find(peers_.find(message.subject).value_or(kAnyPeer)))
      on_answer(from.peer(), *silent, message.state);
  }
}

bool ConnectionManager::on_answer(PeerId from, Connection& silent, wire::ProcessState state) {
  const bool shares_ip = peers_[from].has_ips_of(peers_[silent.peer()]);
  if (!silent.indirect_probe().on_answer(from, shares_ip, state, clock_.now())) return false;
  silent.stop_detector().on_seen(state, clock_.now(), context_.config);
  return true;
}

std::optional<PeerId> ConnectionManager::close(Time now) {
  closing_ = true;
  pace_heartbeats();
  std::optional<PeerId> awaited;
  for (Connection* connection : all_) {
    if (connection->close(now)) continue;
    awaited = connection->peer();
    if (!connection->is_open()) start_connecting(connection->peer(), now);
  }
  return awaited;
}

std::vector<PeerStats> ConnectionManager::peer_stats() const {
  std::vector<PeerStats> stats;
  stats.reserve(all_.size());
  for (const Connection* connection : all_) stats.push_back(connection->stats(clock_.now()));
  return stats;
}

const Connection* ConnectionManager::lossiest() const {
  const Connection* worst = nullptr;
  double worst_share = 0;
  for (const Connection* each : all_) {
    const transport::Loss loss = each->recent_loss(clock_.now());
    if (!loss.is_heavy() || loss.share() <= worst_share) continue;
    worst = each;
    worst_share = loss.share();
  }
  return worst;
}

}  // namespace sluice::core
