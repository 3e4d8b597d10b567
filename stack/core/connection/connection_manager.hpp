#pragma once

#include <array>
#include <vector>

#include "stack/core/connection/connection.hpp"
#include "stack/core/peer/peer_queue.hpp"
#include "stack/core/running_clock.hpp"

namespace sluice::core {

// All connections of an endpoint: hands each its packets, its timers and its turn to send. A poll touches
// only those that have something to do.
class ConnectionManager final : public message::Transport {
 public:
  ConnectionManager(const Context& context, const security::Identity& identity, PeerTable& peers,
                    const RunningClock& clock);

  void on_send(message::Channel& channel, bool may_hold) override;
  void connect(message::Channel& channel) override {
    connect(channel.peer);
    if (std::exchange(channel.use, message::Channel::Use::kOperations) == message::Channel::Use::kSurveys)
        [[unlikely]]
      deferred_.push(channel.peer);
  }
  void wake(message::Channel& channel) override { ready_.push(channel.peer); }
  // One GSO batch, or two: the grant for the rest can come while the second is sent.
  size_t unscheduled_part(size_t size) const override { return size > 2 * kBatch ? 2 * kBatch : kBatch; }
  bool puts_credit_later(message::Channel& channel) override {
    if (!find(channel.peer)) return false;
    deferred_.push(channel.peer);
    return true;
  }

  // For a peer that is not local. Until the link is open, each call sends one HELLO.
  void knock(PeerId peer);
  bool is_open(PeerId peer) const { return find(peer) && find(peer)->is_open(); }
  // Whether another transport has the peer's channel.
  bool is_local(PeerId peer) const {
    const message::Channel* channel = context_.engine.find_channel(peer);
    return channel && channel->transport != this;
  }
  bool is_used() const { return !all_.empty(); }
  bool has_output() const { return !ready_.empty(); }
  // Lets go of messages that wait to share a packet.
  void flush_batches();

  // Acks, credit and timers are brought up to date only here, once messages have been delivered and packets
  // have left.
  void run_deferred();
  bool has_deferred() const { return !deferred_.empty(); }

  void receive(std::span<PacketBuffer> packets, transport::Arrival burst);
  void run_timers(Time now);
  // Fills lent buffers from the first on, and returns how many.
  size_t transmit(std::span<PacketBuffer> buffers, Time now);
  void on_transmitted(Duration took);
  void on_polled_within_send(Duration took) { context_.time_in_driver += took; }
  uint32_t widest_pipe() const { return context_.widest_pipe; }
  Time next_timer() const { return timers_.next(); }

  // True, once, after a timer has found a peer overdue.
  bool wants_peer_errors() { return std::exchange(found_overdue_, false); }
  void on_peer_error(const PeerError& error, Time now);

  void set_resting(bool resting) {
    if (std::exchange(resting_, resting) != resting) resting_changed_at_ = clock_.now();
  }
  // Changes the pace of heartbeats once a rest, or its end, has lasted. Call it now and then.
  void follow_rest();
  uint64_t data_packets() const { return context_.data_packets; }

  // Whether a debugger is attached to us. The peers are told of a change.
  void set_traced(bool traced);

  // Returns a peer that cannot be left yet, if there is one.
  std::optional<PeerId> close(Time now);
  std::vector<PeerStats> peer_stats() const;
  // Of those with heavy loss. Null if there is none.
  const Connection* lossiest() const;
  size_t connections() const { return all_.size(); }
  bool has_lost_a_path() const { return std::ranges::max(next_report_) != Time{}; }
  void check_invariants() const;

 private:
  static constexpr size_t kBatch = 60 * wire::kKiB;
  // For a deadline that stays in the past, as the driver lends no buffer.
  static constexpr Duration kTimerRetry = 1ms;

  Connection* find(PeerId peer) const {
    return peer < connections_.size() ? connections_[peer].get() : nullptr;
  }
  Connection& connect(PeerId peer) {
    Connection* connection = find(peer);
    return connection && connection->is_open() ? *connection : start_connecting(peer, clock_.now());
  }
  Connection& connection_to(PeerId peer, Time now);
  [[gnu::cold]] Connection& start_connecting(PeerId peer, Time now);
  void on_packet(MutableBytes bytes, bool is_intact, transport::Arrival arrival);
  [[gnu::cold]] void on_hello(const wire::PacketView& packet, MutableBytes bytes, Time now);
  void run_deferred(Connection& connection);
  void schedule(Connection& connection);
  void pace_heartbeats();
  [[gnu::cold]] void ask_about(Connection& silent, Time now);
  bool may_ask(PeerId peer) const;
  [[gnu::cold]] void on_lasting_silence(const transport::Candidate& silent, const transport::Candidate& used);
  void on_control_message(Connection& from, const wire::ControlMessage& message);
  bool on_answer(PeerId from, Connection& silent, wire::ProcessState state);

  PeerTable& peers_;
  Duration last_send_{};
  const RunningClock& clock_;
  PeerQueue ready_;
  ConnectionContext context_;
  // A connection's id is its peer's place in the table under this mask, so that packets meant for an earlier
  // process on this port find nothing.
  uint32_t id_mask_;
  std::vector<std::unique_ptr<Connection>> connections_;
  std::vector<Connection*> all_;
  std::array<Connection*, 1024> by_port_{};       // of the peer; each is a list, with the newest first
  std::array<Time, kMaxLocators> next_report_{};  // of a silent path, by rail
  TimerHeap<Connection> timers_;
  PeerQueue held_;      // peers with a batch, and those that we pause; looked at in the next poll
  PeerQueue deferred_;  // those that wait for run_deferred()
  uint32_t run_ = 1;
  bool found_overdue_ = false;
  bool closing_ = false;
  bool resting_ = false;
  bool has_rare_heartbeats_ = false;
  Time resting_changed_at_{};
};

}  // namespace sluice::core
