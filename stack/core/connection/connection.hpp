#pragma once

#include <memory>

#include "base/packet_buffer.hpp"
#include "stack/core/connection/batching.hpp"
#include "stack/core/connection/indirect_probe.hpp"
#include "stack/core/connection/pending_handshake.hpp"
#include "stack/core/connection/right_of_way.hpp"
#include "stack/core/connection/shutdown.hpp"
#include "stack/core/connection/timer_heap.hpp"
#include "stack/core/context.hpp"
#include "stack/core/peer/peer_stats.hpp"
#include "stack/core/peer/peer_table.hpp"
#include "stack/core/running_clock.hpp"
#include "stack/message/message_engine.hpp"
#include "stack/security/handshake.hpp"
#include "stack/transport/link.hpp"

namespace sluice::core {

class Connection;

// What all connections of an endpoint share.
struct ConnectionContext : Context {
  const security::Identity& identity;
  PeerTable& peers;
  const RunningClock& clock;
  transport::LinkContext links;
  // What each PING says of us. Nothing, until a debugger has been seen.
  wire::ControlMessage::Type tracing = wire::ControlMessage::Type::kPadding;
  // Takes questions and answers.
  std::function<void(Connection&, const wire::ControlMessage&)> on_control_message;
  Duration time_in_driver{};  // all that sends have taken, which is no sign that the application computes
  size_t ended = 0;           // connections that are over
  uint64_t data_packets = 0;  // sent
  uint32_t widest_pipe = 0;   // of any connection so far
  Time daemon_missed_at = kLongAgo;
};

// Carries one peer's channel over the network: first the handshake, and then a sealed link.
class Connection {
 public:
  // `id` is what the peer is to put in its packets.
  Connection(ConnectionContext& context, message::Channel& channel, uint32_t id);

  PeerId peer() const { return channel_.peer; }
  bool is_open() const { return state_ == State::kOpen; }

  // An operation now depends on the peer: starts or resumes the handshake, unless that is over.
  void connect(Time now);

  // Sends a HELLO once, unless there is a link. As nothing depends on that, silence is no loss.
  void knock();
  // Knocks, and sends the question once, unreliably.
  void ask(const wire::ControlMessage& question);
  void send_control(const wire::ControlMessage& message);
  void ping() {
    if (is_open()) session_->link.ping();
  }

  // True only if the packet's CRC and tag hold. It changes nothing.
  bool is_intact(const wire::PacketView& packet) const {
    return session_ && session_->receive_keys.is_intact(packet.header().number, packet.bytes());
  }
  // These take packets whose CRC holds, and count those that they drop. A HELLO is known to be authentic.
  void on_hello(const wire::PacketView& packet, Time now);
  [[gnu::cold]] void on_welcome(MutableBytes packet);
  void on_packet(const wire::PacketView& packet, MutableBytes bytes, bool is_intact,
                 transport::Arrival arrival);

  // True only if write() would have nothing to send.
  bool has_nothing_to_send(Time now) const {
    return is_open() && session_->link.has_nothing_to_send(backlog(), now);
  }
  // Does the bookkeeping that on_packet() and write() have put off. Returns whether that took in an ack.
  bool run_deferred();

  // False if there is nothing to send now.
  bool write(PacketBuffer& datagram, Time now);
  void end_turn() {
    if (is_open()) session_->link.end_run();
  }

  Time deadline() const;
  void on_timer(Time now);
  bool is_overdue(Time now) const;
  // Returns whether it concerns this peer.
  bool on_peer_error(const PeerError& error, Time now);
  // When to find out whether the peer is stopped, if it stays silent.
  Time next_check() const;

  // The application has added a message while bulk bytes are to be sent.
  [[gnu::noinline]] void on_send_beside_bulk(Time now);
  // Counts a send, and returns whether it should wait to share a packet with those that follow.
  bool holds_for_batch(uint32_t poll) { return is_open() && batching_.on_send(poll); }
  bool has_full_batch() const;
  // About how many packets its new bytes fill.
  size_t unsent_packets() const {
    const uint64_t bytes = is_open() ? session_->link.unsent(backlog()) : 0;
    return bytes < wire::kMinPacket ? 1 : bytes / session_->link.payload_room() + 1;
  }
  bool is_pausing() const { return is_open() && session_->link.is_pausing(); }
  void release() { batching_.release(); }

  // For a closing endpoint: sends BYE when it can, and returns whether the peer may be left.
  bool close(Time now);
  PeerStats stats(Time now) const;
  transport::Loss recent_loss(Time now) const {
    return is_open() ? session_->link.recent_loss(now) : transport::Loss{};
  }
  bool has_candidate(const transport::Candidate& way) const {
    return std::ranges::any_of(candidates(), [&](const transport::Candidate& each) { return &each == &way; });
  }
  // For messages.
  std::string name() const { return context_.peers.name_of(peer(), address()); }

  StopDetector& stop_detector() { return stop_detector_; }
  IndirectProbe& indirect_probe() { return indirect_probe_; }

  // Returns how many packets are in flight.
  size_t check_invariants() const;

  TimerHook timer;
  Connection* next_by_port = nullptr;  // in its manager's index

 private:
  enum class State : uint8_t {
    kNew,
    kHelloSent,    // we are the initiator, and wait for the WELCOME
    kWelcomeSent,  // we are the responder, and wait for the first sealed packet
    kOpen,
    kEnded,  // the keys are gone; only the stats remain
  };

  struct Session {
    Session(ConnectionContext& context, std::span<const transport::Candidate> candidates,
            const security::Agreement& agreement);

    // The keys are aligned to a cache line, and the next member fills the rest of their last one.
    [[no_unique_address]] security::SendKeys send_keys;
    wire::TransportParameters peer_parameters;
    [[no_unique_address]] security::ReceiveKeys receive_keys;
    transport::Link link;
  };

  wire::TransportParameters parameters() const;
  bool is_handshaking() const { return state_ == State::kHelloSent || state_ == State::kWelcomeSent; }
  bool was_heard() const { return rx_packets_ > 0; }  // under the link's keys
  transport::Backlog backlog() const {
    return {channel_.outbox.end(),     channel_.bulk_out.end,
            batching_.is_holding(),    context_.engine.is_flooded(channel_),
            right_of_way_.is_paused(), channel_.bulk_in.end};
  }
  // For one that is open or handshaking.
  const transport::Liveness& liveness() const {
    return is_open() ? session_->link.liveness() : handshake_->liveness;
  }
  std::span<transport::Candidate> candidates() const;
  // The one by which messages name the peer.
  SocketAddress address() const;
  void start_handshake();
  bool respond(const wire::Hello& hello, std::span<const Locator> offered);
  void start_session(const security::Agreement& agreement, std::span<const Locator> offered);
  bool passes_checks(const wire::PacketView& packet, MutableBytes bytes, bool is_intact);
  void deliver(const transport::Delivery& delivery);
  [[gnu::cold]] size_t write_control_messages(std::byte* payload,
                                              const std::optional<wire::ControlMessage>& challenge);
  [[gnu::cold]] void read_control_messages(const wire::PacketView& packet, Time now);
  void on_tracing(wire::ControlMessage::Type type, uint64_t number, Time now);
  void on_handshake_timer(Time now);
  bool goes_on_waiting(Time now);
  void time_out(Time now);
  std::string reason_for_time_out(Time now) const;
  [[gnu::cold]] void lose(std::string_view reason);

  ConnectionContext& context_;
  message::Channel& channel_;
  std::unique_ptr<Session> session_;
  uint32_t id_;
  State state_ = State::kNew;
  Batching batching_;
  RightOfWay right_of_way_;
  uint64_t tx_packets_ = 0;
  uint64_t rx_packets_ = 0;
  std::unique_ptr<PeerStats> last_stats_;  // once it has ended
  Shutdown shutdown_;
  std::unique_ptr<PendingHandshake> handshake_;         // until the peer has been heard
  std::vector<wire::ControlMessage> control_messages_;  // for the next PING
  uint64_t tracing_number_ = 0;  // of the newest PING that said whether the peer is traced
  StopDetector stop_detector_;
  IndirectProbe indirect_probe_;
};

}  // namespace sluice::core
