#include "stack/core/connection/connection.hpp"

#include <fmt/core.h>

#include <utility>

namespace sluice::core {
namespace {

using message::Channel;
using wire::ControlMessage;
using wire::Lane;
using wire::PacketType;

constexpr Duration kFirstHandshakeGap = 1ms;
// Either is worth a system call.
constexpr uint64_t kBatchBytes = 24 * 1024;
constexpr uint32_t kBatchSends = 32;

}  // namespace

Connection::Session::Session(ConnectionContext& context, SocketAddress remote,
                             const security::Agreement& agreement)
    : send_keys(agreement.send, context.config.epochs, context.config.encrypt),
      peer_parameters(agreement.peer_parameters),
      receive_keys(agreement.receive, context.config.epochs, context.config.encrypt),
      link(context.links, remote,
           std::clamp<uint32_t>(peer_parameters.max_packet, wire::kMinPacket, context.config.max_packet)) {}

Connection::Connection(ConnectionContext& context, Channel& channel, SocketAddress socket, uint32_t id)
    : context_(context), channel_(channel), socket_(socket), id_(id) {}

wire::TransportParameters Connection::parameters() const {
  const int flags =
      (context_.config.accepts_gso ? wire::TransportParameters::kAcceptsGso : 0) |
      (context_.tracing == ControlMessage::Type::kTraced ? wire::TransportParameters::kTraced : 0);
  return {id_, static_cast<uint16_t>(context_.config.max_packet), static_cast<uint16_t>(flags)};
}

void Connection::start_handshake(const Peer& peer) {
  handshake_ = std::make_unique<security::Handshake>(security::Handshake::initiate(
      context_.identity, peer.id, peer.secret, parameters(), context_.config.random));
  state_ = State::kHelloSent;
}

void Connection::connect(const Peer& peer, Time now) {
  if (state_ == State::kNew) start_handshake(peer);
  reached_at_ = now;
  if (!is_handshaking() || handshake_liveness_.is_waiting()) return;
  handshake_due_ |= state_ == State::kHelloSent;
  handshake_liveness_.on_sent(now);
}

void Connection::ask(const Peer& peer, const ControlMessage& question) {
  if (state_ == State::kNew) start_handshake(peer);
  handshake_due_ |= is_handshaking();
  send_control(question);
}

void Connection::send_control(const ControlMessage& message) {
  const auto is_same = [&](const ControlMessage& each) {
    return each.type == message.type && each.subject == message.subject;
  };
  std::erase_if(control_messages_, is_same);
  // One place is for whether we are traced.
  if (control_messages_.size() + 1 < wire::kMaxControlMessages) control_messages_.push_back(message);
  ping();
}

size_t Connection::write_control_messages(std::byte* payload) {
  if (context_.tracing != ControlMessage::Type::kPadding) control_messages_.push_back({context_.tracing});
  const std::vector<ControlMessage> messages = std::exchange(control_messages_, {});
  copy_bytes(payload, std::as_bytes(std::span(messages)));
  return messages.size() * sizeof(ControlMessage);
}

void Connection::read_control_messages(const wire::PacketView& packet, Time now) {
  const Bytes payload = packet.payload();
  for (size_t i = 0; i < std::min(payload.size() / sizeof(ControlMessage), wire::kMaxControlMessages); i++) {
    const auto message = load<ControlMessage>(payload.data() + i * sizeof(ControlMessage));
    if (message.type == ControlMessage::Type::kPadding) return;
    if (message.type != ControlMessage::Type::kTraced && message.type != ControlMessage::Type::kUntraced) {
      context_.on_control_message(*this, message);
    } else if (packet.header().number >= tracing_number_) {
      tracing_number_ = packet.header().number;
      // What it missed while it was stopped has yet to be sent again.
      if (stop_detector_.is_traced() && message.type == ControlMessage::Type::kUntraced)
        session_->link.wait_until(now + context_.config.peer_timeout);
      stop_detector_.set_traced(message.type == ControlMessage::Type::kTraced);
    }
  }
}

void Connection::start_session(const security::Agreement& agreement) {
  session_ = std::make_unique<Session>(context_, socket_, agreement);
  stop_detector_.set_traced((agreement.peer_parameters.flags & wire::TransportParameters::kTraced) != 0);
  const Config& config = context_.config;
  if (!config.log_keys) return;
  config.log_keys({config.local, socket_, id_, agreement.peer_parameters.connection, config.encrypt,
                   agreement.receive, agreement.send});
}

void Connection::on_hello(const wire::Hello& hello) {
  // When HELLOs cross, the lower id stays the initiator.
  if (state_ == State::kNew || (state_ == State::kHelloSent && hello.initiator < hello.responder)) {
    security::Agreement agreement;
    handshake_ = std::make_unique<security::Handshake>(security::Handshake::respond(
        context_.identity, hello, parameters(), context_.config.random, agreement));
    socket_ = hello.reply_to;
    start_session(agreement);
    state_ = State::kWelcomeSent;
  } else if (state_ == State::kHelloSent ||
             (state_ == State::kWelcomeSent && handshake_->began_with(hello))) {
    context_.counters.handshake_repeats++;
  } else {
    context_.counters.drop_replay++;
    return;
  }
  handshake_due_ = true;
}

void Connection::on_welcome(MutableBytes packet) {
  Counters& counters = context_.counters;
  const auto agreement = handshake_ && handshake_->is_initiator() ? handshake_->finish(packet) : std::nullopt;
  if (was_heard() || state_ == State::kEnded) {
    counters.drop_replay++;
  } else if (!agreement) {
    counters.drop_auth++;
  } else if (state_ != State::kHelloSent) {
    counters.handshake_repeats++;
  } else {
    start_session(*agreement);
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
  if (stats_.rx_packets++ == 0) [[unlikely]] {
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
  channel_.pipe = link.path().pipe();
  context_.widest_pipe = std::max(context_.widest_pipe, channel_.pipe);
  context_.engine.on_acked(channel_, link.acked(Lane::kOrdered), link.acked(Lane::kBulk));
  link.set_keep_alive(channel_.life.is_peer_active() || channel_.is_receiving());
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
  if (state_ != State::kOpen) [[unlikely]] {
    datagram.hints = handshake_liveness_.is_overdue(now) ? PacketBuffer::kUnanswered : 0;
    return write_handshake(datagram);
  }
  transport::Link& link = session_->link;
  transport::PlannedPacket packet;
  if (!link.plan_packet(backlog(), datagram.data, now, packet)) return false;
  wire::Header& header = *packet.header;
  header.connection = session_->peer_parameters.connection;
  if (context_.config.encrypt) header.flags |= wire::Header::kEncrypted;
  datagram.size = header.length;
  datagram.peer = link.path().remote();
  datagram.hints =
      packet.is_mtu_probe || !(session_->peer_parameters.flags & wire::TransportParameters::kAcceptsGso)
          ? PacketBuffer::kNoGso
          : 0;

  if (link.path().ecn().is_on()) datagram.hints |= PacketBuffer::kEcnCapable;

  std::byte* payload = datagram.data + wire::kHeaderSize + header.sack_size;
  if (header.type == PacketType::kPing) {
    std::memset(payload, 0, header.length - wire::kOverhead - header.sack_size);
    if (!packet.is_mtu_probe) datagram.size = header.length += write_control_messages(payload);
    if (link.liveness().is_overdue(now)) datagram.hints |= PacketBuffer::kUnanswered;
  } else if (header.type != PacketType::kAck) {
    message::MessageEngine::read(channel_, wire::lane_of(header.type), packet.range, payload);
    if (header.type == PacketType::kOrdered) batching_.on_packet(now - context_.time_in_driver);
    context_.data_packets++;
  }
  session_->send_keys.seal(header.number, datagram.bytes());
  stats_.tx_packets++;
  return true;
}

bool Connection::write_handshake(PacketBuffer& datagram) {
  if (!std::exchange(handshake_due_, false) || !is_handshaking()) return false;
  copy_bytes(datagram.data, handshake_->packet());
  datagram.size = static_cast<uint32_t>(handshake_->packet().size());
  datagram.peer = socket_;
  return true;
}

Time Connection::deadline() const {
  if (is_open()) return std::min(session_->link.deadline(), right_of_way_.deadline());
  if (!is_handshaking() || !handshake_liveness_.is_waiting()) return kNever;
  const transport::Timeouts& timeouts = context_.links.timeouts;
  return std::min(handshake_liveness_.probe_time(kFirstHandshakeGap, timeouts),
                  handshake_liveness_.peer_deadline(timeouts));
}

void Connection::on_timer(Time now) {
  if (!is_open()) return on_handshake_timer(now);
  if (now >= right_of_way_.deadline()) right_of_way_.resume();
  const transport::Link::TimerResult result = session_->link.on_timer(now);
  if (result == transport::Link::TimerResult::kSilent) {
    time_out(now);
  } else if (result == transport::Link::TimerResult::kUnused && shutdown_.has_left(channel_, now) &&
             now - shutdown_.heard_at() >= context_.config.peer_timeout / 2) {
    lose(kProcessEnded);  // frees the session; after a BYE nothing is reported
  }
}

void Connection::on_handshake_timer(Time now) {
  if (now < deadline()) return;
  if (now < handshake_liveness_.peer_deadline(context_.links.timeouts)) {
    handshake_due_ = true;
    handshake_liveness_.on_probe_due();
    handshake_liveness_.on_sent(now);
    return;
  }
  // If nothing depends on the peer any more, it may have closed without ever hearing of us. That is no loss.
  const bool still_probed = now - reached_at_ < (now - handshake_liveness_.waiting_since()) / 2;
  if (still_probed || !channel_.outbox.empty() || channel_.posted > 0 || std::exchange(gave_up_once_, true)) {
    time_out(now);
  } else {
    handshake_liveness_ = {};
  }
}

bool Connection::is_overdue(Time now) const {
  return is_open() ? session_->link.liveness().is_overdue(now)
                   : is_handshaking() && handshake_liveness_.is_overdue(now);
}

void Connection::on_peer_error(PeerError::Kind kind, Time now) {
  if (kind == PeerError::Kind::kGone) {
    if (state_ != State::kEnded) lose(kProcessEnded);
  } else if (kind == PeerError::Kind::kDaemonGone) {
    if (state_ != State::kEnded)
      lose("this host's `sluice nic` has ended; see its log, start it and run the job again");
  } else if (is_open()) {
    session_->link.liveness().suspect(now);
  } else if (handshake_liveness_.is_waiting()) {
    handshake_liveness_.suspect(now);
  }
}

Time Connection::next_check() const {
  if (state_ == State::kEnded || !liveness().is_waiting()) return kNever;
  return stop_detector_.next_check(liveness().waiting_since(), context_.config);
}

bool Connection::goes_on_waiting(Time now) {
  // A peer that has sent BYE and owes nothing is not worth the wait.
  if (liveness().is_suspect() || shutdown_.has_left(channel_, now)) return false;
  const auto until = stop_detector_.extension(socket_, liveness().waiting_since(), now, context_.config);
  if (until) is_open() ? session_->link.wait_until(*until) : handshake_liveness_.extend(*until);
  return until.has_value();
}

void Connection::time_out(Time now) {
  if (goes_on_waiting(now)) return;
  const double timeout = to_seconds(context_.config.peer_timeout);
  const std::string here = to_string(context_.config.local);
  if (liveness().is_suspect()) {
    lose(fmt::format(
        "it no longer listens on that port, as seen from {}; look for that rank's own error, or for a "
        "firewall that rejects UDP",
        here));
  } else if (!was_heard()) {
    lose(fmt::format(
        "it cannot be reached from {} (no answer in {:g} s); check that both addresses are on the "
        "cluster's network (--driver udp:IFACE), the routes, that no firewall drops UDP (--ports), and that "
        "the rank is not stopped, as in a debugger",
        here, timeout));
  } else if (liveness().answered_lately(now, context_.links.timeouts)) {
    lose(fmt::format(
        "it answers probes from {}, but has taken no data for {:g} s; check the path's MTU and firewalls",
        here, timeout));
  } else {
    lose(
        fmt::format("no answer to {} for {:g} s; either that rank is stopped, as in a debugger, or its host "
                    "or the network has failed; check both, or raise --peer-timeout",
                    here, timeout));
  }
}

void Connection::lose(std::string_view reason) {
  run_deferred();
  stats_ = stats();
  state_ = State::kEnded;
  context_.ended++;
  session_.reset();
  handshake_.reset();
  control_messages_ = std::vector<ControlMessage>();
  disconnect(channel_, socket_, reason, context_);
}

bool Connection::close(Time now) {
  if (shutdown_.has_left(channel_, now)) return true;
  context_.engine.close_channel(channel_);
  return shutdown_.is_over(channel_, session_ != nullptr, now);
}

PeerStats Connection::stats() const {
  PeerStats stats = stats_;
  stats.address = socket_;
  stats.state = state_name(channel_, is_open());
  if (!is_open()) return stats;
  const transport::Path& path = session_->link.path();
  if (path.round_trip().known()) stats.round_trip = path.round_trip().smoothed();
  stats.window = path.window();
  stats.packet_size = path.packet_size();
  stats.retransmits = session_->link.retransmits();
  return stats;
}

}  // namespace sluice::core
