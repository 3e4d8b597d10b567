#include "stack/core/connection/connection.hpp"

#include <utility>

#include "base/format.hpp"
#include "stack/core/connection/candidates.hpp"

namespace sluice::core {
namespace {

// The driver is asked at each probe of an overdue peer.
constexpr Duration kDaemonStillMissed = 2s;

using message::Channel;
using wire::ControlMessage;
using wire::Lane;
using wire::PacketType;

constexpr Duration kFirstHandshakeGap = 1ms;
// Either is worth a system call.
constexpr uint64_t kBatchBytes = 24 * 1024;
constexpr uint32_t kBatchSends = 32;
constexpr size_t kMostWaitingMessages = 2 * kMaxSourcePorts;

}  // namespace

Connection::Session::Session(ConnectionContext& context, std::span<const transport::Candidate> candidates,
                             const security::Agreement& agreement)
    : send_keys(agreement.send, context.config.epochs, context.config.encrypt),
      peer_parameters(agreement.peer_parameters),
      receive_keys(agreement.receive, context.config.epochs, context.config.encrypt),
      link(context.links, candidates) {}

Connection::Connection(ConnectionContext& context, Channel& channel, uint32_t id)
    : context_(context), channel_(channel), id_(id) {}

std::span<transport::Candidate> Connection::candidates() const {
  if (is_open()) return session_->link.paths().candidates();
  return handshake_ ? handshake_->candidates : std::span<transport::Candidate>();
}

SocketAddress Connection::address() const {
  if (last_stats_) return last_stats_->address;
  if (candidates().empty()) return context_.peers[peer()].socket;
  return candidates()[is_open() ? session_->link.paths().preferred_index() : 0].remote;
}

wire::TransportParameters Connection::parameters() const {
  const int flags =
      (context_.config.accepts_gso ? wire::TransportParameters::kAcceptsGso : 0) |
      (context_.tracing == ControlMessage::Type::kTraced ? wire::TransportParameters::kTraced : 0);
  return {id_, static_cast<uint16_t>(context_.config.max_packet), static_cast<uint16_t>(flags)};
}

void Connection::start_handshake() {
  const Peer& known = context_.peers[peer()];
  handshake_ = std::make_unique<PendingHandshake>(
      security::Handshake::initiate(context_.identity, known.id, known.secret, parameters(),
                                    context_.config.random),
      candidates_for(context_.config.attachment, context_.peers.sockets_of(peer())));
  state_ = State::kHelloSent;
}

void Connection::connect(Time now) {
  if (state_ == State::kNew) start_handshake();
  if (!is_handshaking()) return;
  handshake_->needed_at = now;
  if (handshake_->liveness.is_waiting()) return;
  if (state_ == State::kHelloSent) handshake_->send_again();
  handshake_->liveness.on_sent(now);
  if (candidates().empty()) handshake_->liveness.suspect(now);
}

void Connection::knock() {
  if (state_ == State::kNew) start_handshake();
  if (is_handshaking()) handshake_->send_again();
}

void Connection::ask(const ControlMessage& question) {
  knock();
  send_control(question);
}

void Connection::send_control(const ControlMessage& message) {
  const auto is_same = [&](const ControlMessage& each) {
    return each.type == message.type && each.subject == message.subject;
  };
  std::erase_if(control_messages_, is_same);
  if (control_messages_.size() < kMostWaitingMessages) control_messages_.push_back(message);
  ping();
}

// A challenge may take a dead route, so what it carries along goes again with the next PING.
size_t Connection::write_control_messages(std::byte* payload,
                                          const std::optional<ControlMessage>& challenge) {
  std::byte* end = payload;
  const auto put = [&](const ControlMessage& message) {
    store(std::exchange(end, end + sizeof message), message);
  };
  if (context_.tracing != ControlMessage::Type::kPadding) put({context_.tracing});
  const auto carried =
      std::span(control_messages_).first(std::min(control_messages_.size(), wire::kMaxControlMessages - 2));
  std::ranges::for_each(carried, put);
  if (challenge) {
    put(*challenge);
  } else {
    control_messages_.erase(control_messages_.begin(), control_messages_.begin() + std::ssize(carried));
    if (!control_messages_.empty()) ping();
  }
  return end - payload;
}

void Connection::read_control_messages(const wire::PacketView& packet, Time now) {
  const Bytes payload = packet.payload();
  for (size_t i = 0; i < std::min(payload.size() / sizeof(ControlMessage), wire::kMaxControlMessages); i++) {
    const auto message = load<ControlMessage>(payload.data() + i * sizeof(ControlMessage));
    switch (message.type) {
      using enum ControlMessage::Type;
      case kPadding: return;
      case kTraced:
      case kUntraced: on_tracing(message.type, packet.header().number, now); break;
      case kQuestion:
      case kAnswer: context_.on_control_message(*this, message); break;
      case kChallenge:
        send_control({.type = kResponse, .subject = message.subject});
        if (message.scope != wire::SearchScope::kNone) session_->link.on_search(message.scope);
        break;
      case kResponse: session_->link.on_response(message.subject, now); break;
    }
  }
}

void Connection::on_tracing(ControlMessage::Type type, uint64_t number, Time now) {
  if (number < tracing_number_) return;
  tracing_number_ = number;
  // What it missed while it was stopped has yet to be sent again.
  if (stop_detector_.is_traced() && type == ControlMessage::Type::kUntraced)
    session_->link.wait_until(now + context_.config.peer_timeout);
  stop_detector_.set_traced(type == ControlMessage::Type::kTraced);
}

void Connection::start_session(const security::Agreement& agreement, std::span<const Locator> offered) {
  session_ = std::make_unique<Session>(context_, handshake_->candidates, agreement);
  stop_detector_.set_traced((agreement.peer_parameters.flags & wire::TransportParameters::kTraced) != 0);
  const Config& config = context_.config;
  if (!config.log_keys) return;
  config.log_keys({config.local, offered.front().socket, id_, agreement.peer_parameters.connection,
                   config.encrypt, agreement.receive, agreement.send});
}

void Connection::on_hello(const wire::PacketView& packet, Time now) {
  const auto hello = load<wire::Hello>(packet.payload().data());
  context_.peers.set_host_name(peer(), wire::host_name_in(packet));
  // When HELLOs cross, the lower id stays the initiator.
  if (state_ == State::kNew || (state_ == State::kHelloSent && hello.initiator < hello.responder)) {
    if (!respond(hello, wire::locators_in(packet))) return;
  } else if (state_ == State::kHelloSent ||
             (state_ == State::kWelcomeSent && handshake_->handshake.began_with(hello))) {
    context_.counters.handshake_repeats++;
    // It may name ways for which the peer's address had no room.
    if (state_ == State::kHelloSent)
      handshake_->aim_at(candidates_for(context_.config.attachment, wire::locators_in(packet)));
    // Ours is still on its way.
    const transport::Liveness& ours = handshake_->liveness;
    if (state_ == State::kHelloSent && ours.is_waiting() && ours.silence(now) < kFirstHandshakeGap) return;
  } else {
    context_.counters.drop_replay++;
    return;
  }
  handshake_->send_again();
}

bool Connection::respond(const wire::Hello& hello, std::span<const Locator> offered) {
  std::vector<transport::Candidate> ways = candidates_for(context_.config.attachment, offered);
  if (ways.empty()) {
    context_.counters.drop_malformed++;
    return false;
  }
  security::Agreement agreement;
  auto welcome = std::make_unique<PendingHandshake>(
      security::Handshake::respond(context_.identity, hello, parameters(), context_.config.random, agreement),
      std::move(ways));
  if (handshake_) welcome->go_on_from(*handshake_);
  handshake_ = std::move(welcome);
  start_session(agreement, offered);
  state_ = State::kWelcomeSent;
  return true;
}

void Connection::on_welcome(MutableBytes packet) {
  Counters& counters = context_.counters;
  const auto agreement = handshake_ && handshake_->handshake.is_initiator()
                             ? handshake_->handshake.finish(packet)
                             : std::nullopt;
  if (was_heard() || state_ == State::kEnded) {
    counters.drop_replay++;
  } else if (!agreement) {
    counters.drop_auth++;
  } else if (state_ != State::kHelloSent) {
    counters.handshake_repeats++;
  } else {
    const std::vector<Locator> offered = wire::locators_in(wire::PacketView(packet));
    context_.peers.set_host_name(peer(), wire::host_name_in(wire::PacketView(packet)));
    handshake_->aim_at(candidates_for(context_.config.attachment, offered));
    start_session(*agreement, offered);
    state_ = State::kOpen;
  }
}

bool Connection::passes_checks(const wire::PacketView& packet, MutableBytes bytes, bool is_intact) {
  Counters& counters = context_.counters;
  if (!session_) [[unlikely]] {
    (state_ == State::kEnded ? counters.drop_closed : counters.drop_auth)++;
    return false;
  }
  const transport::Link& link = session_->link;
  const transport::Receiver::Expected expected{context_.config.encrypt, channel_.bulk_in.end};
  if (!is_intact && !transport::Receiver::open(packet, bytes, session_->receive_keys, counters)) return false;
  if (!link.receiver().accepts(packet, expected, counters)) return false;
  if (link.is_ack_possible(packet)) [[likely]]
    return true;
  counters.drop_malformed++;
  return false;
}

void Connection::on_packet(const wire::PacketView& packet, MutableBytes bytes, bool is_intact,
                           transport::Arrival arrival) {
  if (!passes_checks(packet, bytes, is_intact)) [[unlikely]]
    return;
  if (rx_packets_++ == 0) [[unlikely]] {
    state_ = State::kOpen;
    handshake_.reset();
  }
  shutdown_.on_packet(arrival.now);
  if (const auto delivery = session_->link.on_packet(packet, arrival)) {
    deliver(*delivery);
  } else if (packet.header().type == PacketType::kPing) {
    read_control_messages(packet, arrival.now);
  }
  // A bare ack is news in itself, and one that makes room lets more leave.
  if (packet.header().type != PacketType::kOrdered || !has_nothing_to_send(arrival.now)) run_deferred();
}

bool Connection::run_deferred() {
  if (!is_open()) return false;
  transport::Link& link = session_->link;
  const bool took_ack = link.apply_deferred_ack();
  channel_.pipe = link.paths().pipe();
  context_.widest_pipe = std::max(context_.widest_pipe, channel_.pipe);
  context_.engine.on_acked(channel_, link.acked(Lane::kOrdered), link.acked(Lane::kBulk));
  link.set_keep_alive((channel_.life.is_peer_active() && channel_.use != Channel::Use::kSurveys) ||
                      channel_.is_receiving());
  return took_ack;
}

void Connection::deliver(const transport::Delivery& delivery) {
  transport::Link& link = session_->link;
  if (!context_.engine.on_data(channel_, delivery.lane, delivery.offset, delivery.bytes,
                               link.receiver().received(delivery.lane))) [[unlikely]] {
    context_.counters.drop_malformed++;
    lose(kBrokeProtocol);
  } else if (channel_.life.has_peer_closed()) [[unlikely]] {
    link.settle_bulk(channel_.bulk_out.end);
    run_deferred();
  }
}

void Connection::on_send_beside_bulk(Time now) {
  message::RendezvousSender::has_only_long_transfers(channel_)
      ? right_of_way_.on_short_message(now, context_.links.send_time)
      : right_of_way_.resume();
}

bool Connection::has_full_batch() const {
  const uint64_t unsent = session_->link.unsent(channel_.outbox.end());
  if (unsent < session_->link.payload_room()) return false;
  return !context_.config.sends_by_system_call || unsent >= kBatchBytes ||
         batching_.sends() % kBatchSends == 0;
}

bool Connection::write(PacketBuffer& datagram, Time now) {
  if (state_ != State::kOpen) [[unlikely]]
    return is_handshaking() && handshake_->write(datagram, context_.config.attachment.source_ports, now);
  transport::Link& link = session_->link;
  transport::PlannedPacket packet;
  if (!link.plan_packet(backlog(), datagram.data, now, packet)) return false;
  wire::Header& header = *packet.header;
  header.connection = session_->peer_parameters.connection;
  if (context_.config.encrypt) header.flags |= wire::Header::kEncrypted;
  datagram.size = header.length;
  const transport::Candidate& way = link.paths().candidates()[packet.route.path];
  datagram.peer = way.remote;
  datagram.rail = way.rail;
  datagram.source_port = packet.route.port;
  datagram.hints =
      packet.is_mtu_probe || !(session_->peer_parameters.flags & wire::TransportParameters::kAcceptsGso)
          ? PacketBuffer::kNoGso
          : 0;

  if (link.paths().ecn().is_on()) datagram.hints |= PacketBuffer::kEcnCapable;

  std::byte* payload = datagram.data + wire::kHeaderSize + header.sack_size;
  if (header.type == PacketType::kPing) {
    std::memset(payload, 0, header.length - wire::kOverhead - header.sack_size);
    if (!packet.is_mtu_probe)
      datagram.size = header.length += write_control_messages(payload, packet.challenge);
    if (link.liveness().is_overdue(now) || way.state == transport::Candidate::State::kDown)
      datagram.hints |= PacketBuffer::kUnanswered;
  } else if (header.type != PacketType::kAck) {
    if (header.type == PacketType::kBulk && (header.flags & wire::Header::kResend)) [[unlikely]] {
      message::RendezvousSender::read(channel_, packet.range, payload, context_.config.copy_for_resend);
    } else {
      message::MessageEngine::read(channel_, wire::lane_of(header.type), packet.range, payload);
    }
    if (header.type == PacketType::kOrdered) batching_.on_packet(now - context_.time_in_driver);
    context_.data_packets++;
  }
  session_->send_keys.seal(header.number, datagram.bytes());
  tx_packets_++;
  return true;
}

Time Connection::deadline() const {
  if (is_open()) return std::min(session_->link.deadline(), right_of_way_.deadline());
  if (!is_handshaking() || !handshake_->liveness.is_waiting()) return kNever;
  const transport::Timeouts& timeouts = context_.links.timeouts;
  return std::min(handshake_->liveness.probe_time(kFirstHandshakeGap, timeouts),
                  handshake_->liveness.peer_deadline(timeouts));
}

void Connection::on_timer(Time now) {
  if (!is_open()) return on_handshake_timer(now);
  if (now >= right_of_way_.deadline()) right_of_way_.resume();
  const transport::Link::TimerResult result = session_->link.on_timer(now);
  if (result == transport::Link::TimerResult::kSilent) {
    time_out(now);
  } else if (result == transport::Link::TimerResult::kIdle) {
    control_messages_.shrink_to_fit();
  } else if (result == transport::Link::TimerResult::kUnused && shutdown_.has_left(channel_, now) &&
             now - shutdown_.heard_at() >= context_.config.peer_timeout / 2) {
    lose(kProcessEnded);  // frees the session; after a BYE nothing is reported
  }
}

void Connection::on_handshake_timer(Time now) {
  if (now < deadline()) return;
  if (now < handshake_->liveness.peer_deadline(context_.links.timeouts)) {
    handshake_->send_again();
    handshake_->liveness.on_probe_due();
    handshake_->liveness.on_sent(now);
    return;
  }
  // If nothing depends on the peer any more, it may have closed without ever hearing of us. That is no loss.
  const bool still_probed = now - handshake_->needed_at < (now - handshake_->liveness.waiting_since()) / 2;
  if (still_probed || !channel_.outbox.empty() || channel_.posted > 0 ||
      std::exchange(handshake_->gave_up_once, true)) {
    time_out(now);
  } else {
    handshake_->liveness = {};
  }
}

bool Connection::is_overdue(Time now) const {
  return is_open() ? session_->link.liveness().is_overdue(now)
                   : is_handshaking() && handshake_->liveness.is_overdue(now);
}

bool Connection::on_peer_error(const PeerError& error, Time now) {
  if (state_ == State::kEnded) return false;
  if (std::ranges::count(candidates(), error.peer, &transport::Candidate::remote) == 0) {
    return false;
  } else if (error.kind == PeerError::Kind::kGone) {
    lose(kProcessEnded);
  } else if (transport::on_refused(candidates(), error.peer) && (is_open() || liveness().is_waiting())) {
    (is_open() ? session_->link.liveness() : handshake_->liveness).suspect(now);
  }
  return true;
}

Time Connection::next_check() const {
  if (!(is_open() || is_handshaking()) || !liveness().is_waiting()) return kNever;
  return stop_detector_.next_check(liveness().waiting_since(), context_.config);
}

bool Connection::goes_on_waiting(Time now) {
  // A peer that has sent BYE and owes nothing is not worth the wait.
  if (liveness().is_suspect() || shutdown_.has_left(channel_, now)) return false;
  const auto until = stop_detector_.extension(name(), liveness().waiting_since(), now, context_.config);
  if (until) is_open() ? session_->link.wait_until(*until) : handshake_->liveness.extend(*until);
  return until.has_value();
}

void Connection::time_out(Time now) {
  if (!goes_on_waiting(now)) lose(reason_for_time_out(now));
}

std::string Connection::reason_for_time_out(Time now) const {
  const Config& config = context_.config;
  const double timeout = to_seconds(config.peer_timeout);
  if (now - context_.daemon_missed_at < kDaemonStillMissed) {
    return fmt::format(
        "this host's `sluice nic` has ended, and was not back within {:g} s; see its log, and start it "
        "sooner or raise --peer-timeout",
        timeout);
  }
  if (candidates().empty()) {
    return fmt::format(
        "its addresses are of another IP version than {}; name one network for all ranks, as in --driver "
        "udp:SUBNET",
        to_string(config.local));
  }
  const bool has_choice = candidates().size() > 1;
  const std::string here = to_string(local_end(config.attachment, candidates().front()));
  const std::string tried = has_choice ? "; tried " + describe(config.attachment, candidates()) : "";
  if (liveness().is_suspect()) {
    return fmt::format(
        "it no longer listens on that port, as seen from {}{}; look for that rank's own error, or for a "
        "firewall that rejects UDP",
        here, tried);
  }
  if (!was_heard()) {
    return fmt::format(
        "it cannot be reached from {} (no answer in {:g} s{}); check that both addresses are on the "
        "cluster's network (--driver udp:IFACE), the routes, that no firewall drops UDP (--ports), and that "
        "the rank is not stopped, as in a debugger",
        here, timeout, tried);
  }
  if (liveness().answered_lately(now, context_.links.timeouts)) {
    return fmt::format(
        "it answers probes from {}, but has taken no data for {:g} s; check the path's MTU and firewalls",
        here, timeout);
  }
  return fmt::format(
      "no answer to {} for {:g} s{}; either that rank is stopped, as in a debugger, or its host "
      "or the network has failed; check both, or raise --peer-timeout",
      here, timeout, tried);
}

void Connection::lose(std::string_view reason) {
  run_deferred();
  last_stats_ = std::make_unique<PeerStats>(stats(context_.clock.now()));
  state_ = State::kEnded;
  context_.ended++;
  session_.reset();
  handshake_.reset();
  control_messages_ = std::vector<ControlMessage>();
  disconnect(channel_, name(), reason, context_);
}

bool Connection::close(Time now) {
  if (shutdown_.has_left(channel_, now)) return true;
  context_.engine.close_channel(channel_);
  return shutdown_.is_over(channel_, session_ != nullptr, now);
}

PeerStats Connection::stats(Time now) const {
  PeerStats stats =
      last_stats_
          ? *last_stats_
          : PeerStats{
                .peer = peer(), .address = address(), .tx_packets = tx_packets_, .rx_packets = rx_packets_};
  stats.state = state_name(channel_, is_open());
  if ((is_open() || is_handshaking()) && liveness().is_waiting())
    stats.stalled = now - liveness().waiting_since();
  if (!is_open()) return stats;
  stats.tx_bytes = channel_.outbox.end() + channel_.bulk_out.end - 2 * context_.config.first_offset;
  stats.recent_loss = recent_loss(now);
  const transport::PathSet& paths = session_->link.paths();
  stats.paths = stats_of(context_.config.attachment, paths);
  const PathStats& preferred = stats.paths[paths.preferred_index()];
  stats.round_trip = preferred.round_trip;
  stats.packet_size = preferred.packet_size;
  for (const PathStats& path : stats.paths) stats.window += path.state == "active" ? path.window : 0;
  stats.retransmits = session_->link.retransmits();
  return stats;
}

}  // namespace sluice::core
