#pragma once

#include "stack/core/connection/connection_manager.hpp"
#include "stack/core/loopback.hpp"
#include "stack/core/running_clock.hpp"
#include "stack/core/survey/activity.hpp"
#include "stack/core/survey/surveyor.hpp"

namespace sluice::core {

// The whole protocol, with no I/O, clock or thread: it is given the time and packets on loan, and keeps
// neither. The simulator runs it exactly as an Endpoint does. Endpoint documents the calls for the
// application.
class Core {
 public:
  Core(Config config, CompletionHandler& handler, Counters& counters);

  const wire::AddressBytes& address() const { return address_; }
  PeerId add_peer(const wire::AddressBytes& address, std::span<const SocketAddress> sockets = {},
                  std::string_view host_name = {});

  // With `may_hold`, a run of sends shares packets, and the caller promises a flush_batches() soon.
  Status send(const Send& send, bool may_hold);
  Status receive(const Receive& receive);
  Status probe(const Selector& selector, MessageInfo& found, void* claim);
  Status receive_claimed(MutableBytes buffer, Ticket ticket) {
    return engine_.receive_claimed(buffer, ticket);
  }
  bool cancel(void* context) { return engine_.cancel(context); }
  bool is_receiving(const void* context) const { return engine_.is_receiving(context); }
  Status access(const Access& access, bool may_hold);
  void expose(const Regions* regions) { engine_.expose(regions); }
  void ack_peer_failures() { engine_.ack_peer_failures(); }
  Status state_of(PeerId peer) const { return engine_.state_of(peer); }
  void keep_wildcards_on_failure() { engine_.keep_wildcards_on_failure(); }
  void fail_wildcards(uint64_t tag, uint64_t ignore) { engine_.fail_wildcards(tag, ignore); }
  void flush_batches() { network_.flush_batches(); }
  // While the application stays away, no call of it waits to learn of a death, so heartbeats can be rare.
  void set_resting(bool resting) {
    network_.set_resting(resting);
    clock_.allow_steps_of(resting ? config_.peer_timeout / 32 : Duration{});
  }
  // It changes whenever bytes of any lane come, go or are acknowledged.
  uint64_t lane_traffic() const { return engine_.traffic() + network_.data_packets(); }

  // Times are the caller's monotonic clock.
  void set_time(Time wall) { engine_.set_time(clock_.advance(wall)); }
  // Takes a burst, which may be empty, and runs the timers. Returns whether a send to self moved on.
  bool poll(Burst burst);
  bool has_output() const { return network_.has_output(); }
  size_t transmit(std::span<PacketBuffer> buffers) { return network_.transmit(buffers, clock_.now()); }
  // For a driver whose sends take long.
  void on_transmitted(Duration took) { network_.on_transmitted(took); }
  void on_polled_within_send(Duration took) { network_.on_polled_within_send(took); }
  // The most bytes that have crossed to or from one peer in a round trip.
  uint32_t widest_pipe() const { return network_.widest_pipe(); }
  // When to poll again if nothing arrives.
  Time next_poll() const {
    if (loopback_.has_work() || network_.has_deferred()) return clock_.wall_time_of({});
    return clock_.wall_time_of(std::min({network_.next_timer(), engine_.deadline(), surveyor_.deadline()}));
  }

  bool wants_peer_errors() { return network_.wants_peer_errors(); }
  void on_peer_error(const PeerError& error) { network_.on_peer_error(error, clock_.now()); }

  // For a transport of the caller's own, which takes over the channels of some peers.
  Context context() { return {config_, engine_, counters_}; }
  PeerTable& peers() { return peers_; }
  Time now() const { return clock_.now(); }
  bool uses_network() const { return network_.is_used(); }

  // Call it between polls until it returns true.
  bool close();
  std::vector<PeerStats> peer_stats() const { return network_.peer_stats(); }

  // For reports.
  Activity& activity() { return activity_; }
  const message::MessageEngine& engine() const { return engine_; }
  // Asks the job's other ranks for their reports. A later poll gives the result.
  void survey(std::function<void(SurveyResult)> on_result);
  // For rank 0, once it has closed: the gravest trouble of the job, if it had any.
  std::string trouble() { return surveyor_.trouble().last_word(clock_.now()); }

  // Throws Error if the core has a bug. It takes time in proportion to all that the core holds.
  void check_invariants() const;

 private:
  void connect_to_source(const Selector& selector);
  [[gnu::cold]] void run_chores(Duration gap);
  void run_housekeeping(Duration gap);
  void report_full_send_buffer();

  Config config_;
  Counters& counters_;
  security::Identity identity_;
  wire::AddressBytes address_;
  PeerTable peers_;
  RunningClock clock_;
  message::MessageEngine engine_;
  Loopback loopback_;
  ConnectionManager network_;
  Time drained_at_{};
  Time next_chore_{};  // housekeeping, or the surveyor
  Time next_housekeeping_{};
  Time awaiting_closed_since_ = kNever;
  bool told_of_closed_ = false;
  bool told_of_cap_ = false;
  Time closing_since_ = kNever;
  bool told_of_wait_ = false;
  Surveyor surveyor_;
  Activity activity_;
};

}  // namespace sluice::core
