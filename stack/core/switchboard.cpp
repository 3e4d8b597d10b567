#include "stack/core/switchboard.hpp"

#include "stack/core/datagram.hpp"

namespace sluice::core {
namespace {

// Enough for one GSO batch; then the next peer has its turn.
constexpr size_t kFramesPerTurn = 44;
// So that even a short linger holds many tries.
constexpr Duration kClosingProbeGap = 2ms;

uint64_t key_of(SocketAddress socket) { return uint64_t{socket.ip} << 32 | socket.port; }

}  // namespace

Switchboard::Switchboard(const Context& context, const security::Identity& identity, PeerTable& peers,
                         const RunningClock& clock)
    : peers_(peers),
      clock_(clock),
      context_{context,
               identity,
               {context.counters,
                {context.config.peer_timeout},
                context.config.epochs.first_number,
                context.config.first_offset,
                {}},
               wire::Note::Type::kPadding,
               [this](Connection& from, const wire::Note& note) { on_note(from, note); }},
      id_mask_(security::draw<uint32_t>(context.config.random)) {}

Connection& Switchboard::connection_to(PeerId peer, Time now) {
  if (Connection* known = find(peer)) return *known;
  if (peer >= connections_.size()) connections_.resize(peer + 1);
  const SocketAddress socket = peers_[peer].socket;
  connections_[peer] =
      std::make_unique<Connection>(context_, context_.messenger.channel(peer), socket, peer ^ id_mask_);
  Connection* connection = all_.emplace_back(connections_[peer].get());
  connection->stop_evidence().set_traced(peers_[peer].traced);
  // A new id on a known port suggests that the process there has been replaced.
  on_notice({Notice::Kind::kRefused, socket}, now);
  newest_at_socket_[key_of(socket)] = connection;
  pace_heartbeats();
  return *connection;
}

// Once a second, but no more than a thousand a second in all, and always several within the timeout.
void Switchboard::pace_heartbeats() {
  transport::Patience& patience = context_.links.patience;
  const Duration spread = std::max<Duration>(1s, static_cast<int64_t>(all_.size() - context_.ended) * 1ms);
  patience.heartbeat = std::min(spread, patience.peer_timeout / 4);
  patience.max_probe_gap = closing_ ? kClosingProbeGap : patience.heartbeat / 16;
}

Connection& Switchboard::greet(PeerId peer, Time now) {
  Connection& connection = connection_to(peer, now);
  connection.reach(peers_[peer], now);
  attend(connection);
  return connection;
}

void Switchboard::attend(Connection& connection) {
  ready_.push(connection.peer());
  timers_.fire_by(&connection, connection.deadline());
}

void Switchboard::on_send(message::Channel& channel, bool may_hold) {
  const PeerId peer = channel.peer;
  Connection& connection = reach(peer);
  if (may_hold && connection.hold_back(run_)) {
    held_.push(peer);
    if (!connection.has_full_frame()) return;
  }
  ready_.push(peer);
}

void Switchboard::end_run() {
  run_++;
  while (!held_.empty()) {
    const PeerId peer = held_.pop();
    connections_[peer]->release();
    ready_.push(peer);
  }
}

void Switchboard::catch_up() {
  while (!behind_.empty()) {
    const PeerId peer = behind_.pop();
    message::Messenger::put_credit(context_.messenger.channel(peer));
    catch_up(*connections_[peer]);
  }
}

void Switchboard::catch_up(Connection& connection) {
  // An ack may show a loss, or make room.
  if (connection.catch_up() && !connection.is_quiet(clock_.now())) ready_.push(connection.peer());
  timers_.fire_by(&connection, connection.deadline());
}

void Switchboard::receive(std::span<Packet> packets, transport::Arrival arrival) {
  for (const Packet& packet : packets) {
    for_each_frame(packet, context_.counters, [&](MutableBytes frame) { on_frame(frame, arrival); });
  }
}

void Switchboard::on_frame(MutableBytes bytes, transport::Arrival arrival) {
  const wire::FrameView frame(bytes);
  const wire::FrameType type = frame.header().type;
  if (type == wire::FrameType::kHello) [[unlikely]]
    return on_hello(frame, bytes, arrival.now);
  Connection* connection = find(frame.header().connection ^ id_mask_);
  if (!connection) [[unlikely]] {
    context_.counters.drop_foreign++;
    return;
  }
  if (type != wire::FrameType::kWelcome) [[likely]] {
    connection->on_frame(frame, bytes, arrival);
  } else if (frame.well_formed()) {
    connection->on_welcome(bytes);
  } else {
    context_.counters.drop_malformed++;
  }
  (connection->is_quiet(arrival.now) ? behind_ : ready_).push(connection->peer());
}

void Switchboard::on_hello(const wire::FrameView& frame, MutableBytes bytes, Time now) {
  Counters& counters = context_.counters;
  if (!frame.well_formed()) {
    counters.drop_malformed++;
    return;
  }
  const auto hello = load<wire::Hello>(frame.payload().data());
  if (hello.responder != context_.identity.address().id) {
    counters.drop_foreign++;
  } else if (!security::Handshake::is_authentic(context_.identity, bytes)) {
    counters.drop_auth++;
  } else if (const auto peer = peers_.find_or_add({hello.initiator, hello.reply_to});
             !peer || *peer == kSelf) {
    counters.drop_malformed++;
  } else {
    connection_to(*peer, now).on_hello(hello);
    ready_.push(*peer);
  }
}

void Switchboard::run_timers(Time now) {
  while (timers_.next() <= now) {
    Connection* connection = timers_.pop();
    connection->on_timer(now);
    if (now >= connection->look_time()) ask_about(*connection, now);
    found_overdue_ |= connection->is_overdue(now);
    ready_.push(connection->peer());
    // catch_up() sets the timer too, but only after a transmit(), and the driver may lend nothing.
    const Time deadline = std::min(connection->deadline(), connection->look_time());
    timers_.fire_by(connection, deadline > now ? deadline : now + 1ms);
  }
}

size_t Switchboard::transmit(std::span<Packet> buffers, Time now) {
  size_t count = 0;
  while (count < buffers.size() && !ready_.empty()) {
    Connection* connection = find(ready_.pop());
    if (!connection) continue;
    const size_t first = count;
    const size_t end = std::min(buffers.size(), count + kFramesPerTurn);
    while (count < end && connection->write(buffers[count], now)) {
      context_.counters.tx_bytes += buffers[count++].size;
      // A lone message leaves sooner for this.
      if (count == first + 1 && connection->is_quiet(now)) break;
    }
    if (connection->is_pausing()) [[unlikely]]
      held_.push(connection->peer());
    if (count == end) ready_.push(connection->peer());
    if (count > first) {
      behind_.push(connection->peer());
    } else {
      catch_up(*connection);
    }
  }
  context_.counters.tx_frames += count;
  return count;
}

void Switchboard::on_notice(const Notice& notice, Time now) {
  if (notice.kind == Notice::Kind::kDaemonGone) {
    for (Connection* connection : all_) connection->on_notice(notice.kind, now);
    return;
  }
  const auto found = newest_at_socket_.find(key_of(notice.peer));
  if (found == newest_at_socket_.end()) return;
  found->second->on_notice(notice.kind, now);
  attend(*found->second);
}

void Switchboard::set_traced(bool traced) {
  if (traced == (context_.tracing == wire::Note::Type::kTraced)) return;
  context_.tracing = traced ? wire::Note::Type::kTraced : wire::Note::Type::kUntraced;
  context_.links.repeats_lost_pings = true;
  for (Connection* connection : all_) {
    connection->ping();
    ready_.push(connection->peer());
  }
}

void Switchboard::ask_about(Connection& silent, Time now) {
  silent.stop_evidence().on_look(now);
  const wire::EndpointId subject = peers_[silent.peer()].id;
  if (on_answer(kSelf, silent, context_.config.look_for(subject))) return;
  for (const PeerId peer : silent.indirect_probe().choose(silent.peer(), peers_, now, context_.config)) {
    if (!may_ask(peer)) continue;
    connection_to(peer, now).ask(peers_[peer], {.type = wire::Note::Type::kQuestion, .subject = subject});
    ready_.push(peer);
  }
}

bool Switchboard::may_ask(PeerId peer) const {
  const message::Channel& channel = context_.messenger.channel(peer);
  if (channel.carrier != this || channel.state != message::Channel::State::kOpen) return false;
  // To greet the former owner of a port would make the present one suspect.
  return find(peer) || !newest_at_socket_.contains(key_of(peers_[peer].socket));
}

void Switchboard::on_note(Connection& from, const wire::Note& note) {
  if (note.type == wire::Note::Type::kQuestion) {
    from.send_note({.type = wire::Note::Type::kAnswer,
                    .state = context_.config.look_for(note.subject),
                    .subject = note.subject});
  } else if (note.type == wire::Note::Type::kAnswer) {
    if (Connection* silent = find(peers_.find(note.subject).value_or(kAnyPeer)))
      on_answer(from.peer(), *silent, note.state);
  }
}

bool Switchboard::on_answer(PeerId from, Connection& silent, wire::ProcessState state) {
  const bool shares_ip = peers_[from].socket.ip == peers_[silent.peer()].socket.ip;
  if (!silent.indirect_probe().on_answer(from, shares_ip, state, clock_.now())) return false;
  silent.stop_evidence().on_seen(state, clock_.now(), context_.config);
  return true;
}

std::optional<SocketAddress> Switchboard::close(Time now) {
  closing_ = true;
  pace_heartbeats();
  std::optional<SocketAddress> awaited;
  for (Connection* connection : all_) {
    if (connection->close(now)) continue;
    awaited = peers_[connection->peer()].socket;
    if (!connection->is_open()) greet(connection->peer(), now);
  }
  return awaited;
}

std::vector<PeerStats> Switchboard::peer_stats() const {
  std::vector<PeerStats> stats;
  stats.reserve(all_.size());
  for (const Connection* connection : all_) stats.push_back(connection->stats());
  return stats;
}

}  // namespace sluice::core
