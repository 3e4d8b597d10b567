#include "stack/core/connection/connection.hpp"

#include <fmt/core.h>

#include <utility>

namespace sluice::core {
namespace {

using message::Channel;
using wire::ControlMessage;
using wire::Lane;
using wire::PacketType;

constexpr Duration kFirstGreetingGap = 1ms;

[[gnu::cold]] bool drop(uint64_t& counter) {
  counter++;
  return false;
}

}  // namespace

Connection::Session::Session(ConnectionContext& context, const security::Agreement& agreement)
    : send_keys(agreement.send, context.config.epochs),
      receive_keys(agreement.receive, context.config.epochs),
      peer_parameters(agreement.peer_parameters),
      link(context.links,
           std::clamp<uint32_t>(peer_parameters.max_packet, wire::kMinPacket, context.config.max_packet)) {}

Connection::Connection(ConnectionContext& context, Channel& channel, SocketAddress socket, uint32_t id)
    : context_(context), channel_(channel), socket_(socket), id_(id) {}

wire::TransportParameters Connection::offer() const {
  const int flags =
      (context_.config.takes_merged ? wire::TransportParameters::kTakesMerged : 0) |
      (context_.tracing == ControlMessage::Type::kTraced ? wire::TransportParameters::kTraced : 0);
  return {id_, static_cast<uint16_t>(context_.config.max_packet), static_cast<uint16_t>(flags)};
}

void Connection::start_handshake(const Peer& peer) {
  handshake_ = std::make_unique<security::Handshake>(security::Handshake::initiate(
      context_.identity, peer.id, peer.secret, offer(), context_.config.random));
  state_ = State::kGreeting;
}

void Connection::reach(const Peer& peer, Time now) {
  if (state_ == State::kNew) start_handshake(peer);
  reached_at_ = now;
  if (!is_shaking_hands() || greeting_liveness_.is_waiting()) return;
  greeting_due_ |= state_ == State::kGreeting;
  greeting_liveness_.on_sent(now);
}

void Connection::ask(const Peer& peer, const ControlMessage& question) {
  if (state_ == State::kNew) start_handshake(peer);
  greeting_due_ |= is_shaking_hands();
  send_note(question);
}

void Connection::send_note(const ControlMessage& note) {
  const auto is_same = [&](const ControlMessage& each) {
    return each.type == note.type && each.subject == note.subject;
  };
  std::erase_if(notes_, is_same);
  // One place is for whether we are traced.
  if (notes_.size() + 1 < wire::kMaxControlMessages) notes_.push_back(note);
  ping();
}

size_t Connection::write_notes(std::byte* payload) {
  if (context_.tracing != ControlMessage::Type::kPadding) notes_.push_back({context_.tracing});
  const std::vector<ControlMessage> notes = std::exchange(notes_, {});
  copy_bytes(payload, std::as_bytes(std::span(notes)));
  return notes.size() * sizeof(ControlMessage);
}

void Connection::read_notes(const wire::PacketView& packet, Time now) {
  const Bytes payload = packet.payload();
  for (size_t i = 0; i < std::min(payload.size() / sizeof(ControlMessage), wire::kMaxControlMessages); i++) {
    const auto note = load<ControlMessage>(payload.data() + i * sizeof(ControlMessage));
    if (note.type == ControlMessage::Type::kPadding) return;
    if (note.type != ControlMessage::Type::kTraced && note.type != ControlMessage::Type::kUntraced) {
      if (context_.on_note) context_.on_note(*this, note);
    } else if (packet.header().number >= tracing_number_) {
      tracing_number_ = packet.header().number;
      // What it missed while it was stopped has yet to be sent again.
      if (stop_detector_.is_traced() && note.type == ControlMessage::Type::kUntraced)
        session_->link.wait_until(now + context_.config.peer_timeout);
      stop_detector_.set_traced(note.type == ControlMessage::Type::kTraced);
    }
  }
}

void Connection::start_session(const security::Agreement& agreement) {
  session_ = std::make_unique<Session>(context_, agreement);
  stop_detector_.set_traced((agreement.peer_parameters.flags & wire::TransportParameters::kTraced) != 0);
  const Config& config = context_.config;
  if (!config.log_keys) return;
  config.log_keys({config.local, socket_, id_, agreement.peer_parameters.connection, config.encrypt,
                   agreement.receive, agreement.send});
}

void Connection::on_hello(const wire::Hello& hello) {
  // When HELLOs cross, the lower id stays the initiator.
  if (state_ == State::kNew || (state_ == State::kGreeting && hello.initiator < hello.responder)) {
    security::Agreement agreement;
    handshake_ = std::make_unique<security::Handshake>(
        security::Handshake::respond(context_.identity, hello, offer(), context_.config.random, agreement));
    socket_ = hello.reply_to;
    start_session(agreement);
    state_ = State::kWelcoming;
  } else if (state_ == State::kGreeting || (state_ == State::kWelcoming && handshake_->began_with(hello))) {
    context_.counters.handshake_repeats++;
  } else {
    context_.counters.drop_replay++;
    return;
  }
  greeting_due_ = true;
}

void Connection::on_welcome(MutableBytes packet) {
  Counters& counters = context_.counters;
  const auto agreement = handshake_ && handshake_->is_initiator() ? handshake_->finish(packet) : std::nullopt;
  if (was_heard() || state_ == State::kOver) {
    counters.drop_replay++;
  } else if (!agreement) {
    counters.drop_auth++;
  } else if (state_ != State::kGreeting) {
    counters.handshake_repeats++;
  } else {
    start_session(*agreement);
    state_ = State::kOpen;
  }
}

bool Connection::passes_checks(const wire::PacketView& packet, MutableBytes bytes) {
  Counters& counters = context_.counters;
  const uint64_t number = packet.header().number;
  if (!session_) return drop(state_ == State::kOver ? counters.drop_closed : counters.drop_auth);
  if (!session_->receive_keys.open(number, bytes)) {
    return drop(session_->receive_keys.expired(number) ? counters.drop_replay : counters.drop_auth);
  }
  if (!session_->link.is_fresh(number)) return drop(counters.drop_replay);
  const bool encrypted = (packet.header().flags & wire::Header::kEncrypted) != 0;
  if (encrypted != context_.config.encrypt || !packet.well_formed() ||
      !session_->link.is_possible(packet, channel_.bulk_in.end)) {
    return drop(counters.drop_malformed);
  }
  return true;
}

void Connection::on_packet(const wire::PacketView& packet, MutableBytes bytes, transport::Arrival arrival) {
  if (!passes_checks(packet, bytes)) [[unlikely]]
    return;
  if (stats_.rx_packets++ == 0) [[unlikely]] {
    state_ = State::kOpen;
    handshake_.reset();
  }
  shutdown_.on_packet(arrival.now);
  if (const auto delivery = session_->link.on_packet(packet, arrival)) {
    deliver(*delivery);
  } else if (packet.header().type == PacketType::kPing) {
    read_notes(packet, arrival.now);
  }
  // A bare ack is news in itself, and one that makes room lets more leave.
  if (packet.header().type != PacketType::kOrdered || !is_quiet(arrival.now)) catch_up();
}

bool Connection::catch_up() {
  if (!is_open()) return false;
  transport::Link& link = session_->link;
  const bool took_ack = link.apply_noted_ack();
  context_.engine.on_acked(channel_, link.acked(Lane::kOrdered), link.acked(Lane::kBulk));
  link.watch(channel_.state == Channel::State::kOpen || channel_.is_receiving());
  return took_ack;
}

void Connection::deliver(const transport::Delivery& delivery) {
  transport::Link& link = session_->link;
  if (!context_.engine.on_data(channel_, delivery.lane, delivery.offset, delivery.bytes,
                               link.received(delivery.lane))) [[unlikely]] {
    context_.counters.drop_malformed++;
    lose(
        "it sent an authentic message that breaks the protocol; suspect its memory, or report a bug with "
        "--capture");
  } else if (channel_.state == Channel::State::kPeerClosed) [[unlikely]] {
    link.settle_bulk(channel_.bulk_out.end);
    catch_up();
  }
}

bool Connection::write(PacketBuffer& datagram, Time now) {
  if (state_ != State::kOpen) [[unlikely]] {
    datagram.hints = greeting_liveness_.is_overdue(now) ? PacketBuffer::kUnanswered : 0;
    return write_greeting(datagram);
  }
  transport::Link& link = session_->link;
  transport::PlannedPacket packet;
  if (!link.plan_packet(backlog(), datagram.data, now, packet)) return false;
  wire::Header& header = *packet.header;
  header.connection = session_->peer_parameters.connection;
  if (context_.config.encrypt) header.flags |= wire::Header::kEncrypted;
  datagram.size = header.length;
  datagram.peer = socket_;
  datagram.hints =
      packet.is_mtu_probe || !(session_->peer_parameters.flags & wire::TransportParameters::kTakesMerged)
          ? PacketBuffer::kAlone
          : 0;

  std::byte* payload = datagram.data + wire::kHeaderSize + header.sack_size;
  if (header.type == PacketType::kPing) {
    std::memset(payload, 0, header.length - wire::kOverhead - header.sack_size);
    if (!packet.is_mtu_probe) datagram.size = header.length += write_notes(payload);
    if (link.liveness().is_overdue(now)) datagram.hints |= PacketBuffer::kUnanswered;
  } else if (header.type != PacketType::kAck) {
    message::MessageEngine::read(channel_, wire::lane_of(header.type), packet.range, payload);
    run_.on_packet(now);
  }
  session_->send_keys.seal(header.number, datagram.bytes());
  stats_.tx_packets++;
  return true;
}

bool Connection::write_greeting(PacketBuffer& datagram) {
  if (!std::exchange(greeting_due_, false) || !is_shaking_hands()) return false;
  copy_bytes(datagram.data, handshake_->packet());
  datagram.size = static_cast<uint32_t>(handshake_->packet().size());
  datagram.peer = socket_;
  return true;
}

Time Connection::deadline() const {
  if (is_open()) return session_->link.deadline();
  if (!is_shaking_hands() || !greeting_liveness_.is_waiting()) return kNever;
  const transport::Timeouts& timeouts = context_.links.timeouts;
  return std::min(greeting_liveness_.probe_time(kFirstGreetingGap, timeouts),
                  greeting_liveness_.verdict_time(timeouts));
}

void Connection::on_timer(Time now) {
  if (!is_open()) return on_handshake_timer(now);
  const transport::Link::Finding finding = session_->link.on_timer(now);
  if (finding == transport::Link::Finding::kSilent) {
    time_out(now);
  } else if (finding == transport::Link::Finding::kIdle) {
    session_->send_keys.shrink();
    session_->receive_keys.shrink();
  } else if (finding == transport::Link::Finding::kUnused && shutdown_.has_left(channel_, now) &&
             now - shutdown_.heard_at() >= context_.config.peer_timeout / 2) {
    lose(kProcessEnded);  // frees the session; after a goodbye nothing is reported
  }
}

void Connection::on_handshake_timer(Time now) {
  if (now < deadline()) return;
  if (now < greeting_liveness_.verdict_time(context_.links.timeouts)) {
    greeting_due_ = true;
    greeting_liveness_.on_probe_due();
    greeting_liveness_.on_sent(now);
    return;
  }
  // If nothing depends on the peer any more, it may have closed without ever hearing of us. That is no loss.
  const bool still_probed = now - reached_at_ < (now - greeting_liveness_.waiting_since()) / 2;
  if (still_probed || !channel_.outbox.empty() || channel_.posted > 0 || std::exchange(gave_up_once_, true)) {
    time_out(now);
  } else {
    greeting_liveness_ = {};
  }
}

bool Connection::is_overdue(Time now) const {
  return is_open() ? session_->link.liveness().is_overdue(now)
                   : is_shaking_hands() && greeting_liveness_.is_overdue(now);
}

void Connection::on_peer_error(PeerError::Kind kind, Time now) {
  if (kind == PeerError::Kind::kGone) {
    if (state_ != State::kOver) lose(kProcessEnded);
  } else if (kind == PeerError::Kind::kDaemonGone) {
    if (state_ != State::kOver)
      lose("this host's `sluice nic` has ended; see its log, start it and run the job again");
  } else if (is_open()) {
    session_->link.liveness().suspect(now);
  } else if (greeting_liveness_.is_waiting()) {
    greeting_liveness_.suspect(now);
  }
}

Time Connection::look_time() const {
  if (state_ == State::kOver || !liveness().is_waiting()) return kNever;
  return stop_detector_.look_time(liveness().waiting_since(), context_.config);
}

bool Connection::goes_on_waiting(Time now) {
  // A peer that has said goodbye and owes nothing is not worth the wait.
  if (liveness().is_suspect() || shutdown_.has_left(channel_, now)) return false;
  const auto until = stop_detector_.extension(socket_, liveness().waiting_since(), now, context_.config);
  if (until) is_open() ? session_->link.wait_until(*until) : greeting_liveness_.extend(*until);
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
  catch_up();
  stats_ = stats();
  state_ = State::kOver;
  context_.ended++;
  session_.reset();
  handshake_.reset();
  notes_ = std::vector<ControlMessage>();
  part_from(channel_, socket_, reason, context_);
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
  const transport::Link& link = session_->link;
  if (link.round_trip().known()) stats.round_trip = link.round_trip().smoothed();
  stats.window = link.window();
  stats.packet_size = link.packet_size();
  stats.retransmits = link.retransmits();
  return stats;
}

}  // namespace sluice::core
