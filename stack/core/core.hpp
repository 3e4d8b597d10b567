#pragma once

#include "stack/core/loopback.hpp"
#include "stack/core/running_clock.hpp"
#include "stack/core/switchboard.hpp"

namespace sluice::core {

// The whole protocol, with no I/O, clock or thread: it is given the time and packets on loan, and keeps
// neither. The simulator runs it exactly as an Endpoint does. Endpoint documents the calls for the
// application.
class Core {
 public:
  Core(Config config, CompletionHandler& handler, Counters& counters);

  const wire::AddressBytes& address() const { return address_; }
  PeerId add_peer(const wire::AddressBytes& address);

  // With `may_hold`, a run of sends shares frames, and the caller promises an end_run() soon.
  Status send(const Send& send, bool may_hold);
  Status receive(const Receive& receive);
  Status probe(const Selector& selector, MessageInfo& found, void* claim);
  Status receive_claimed(MutableBytes buffer, Ticket ticket) {
    return messenger_.receive_claimed(buffer, ticket);
  }
  bool cancel(void* context) { return messenger_.cancel(context); }
  bool is_receiving(const void* context) const { return messenger_.is_receiving(context); }
  Status access(const Access& access, bool may_hold);
  void expose(const Regions* regions) { messenger_.expose(regions); }
  void acknowledge_losses() { messenger_.acknowledge_losses(); }
  Status state_of(PeerId peer) const { return messenger_.state_of(peer); }
  void spare_wildcards() { messenger_.spare_wildcards(); }
  void fail_wildcards(uint64_t tag, uint64_t ignore) { messenger_.fail_wildcards(tag, ignore); }
  void end_run() { switchboard_.end_run(); }

  // Times are the caller's monotonic clock.
  void set_time(Time wall) { clock_.advance(wall); }
  // Takes a burst, which may be empty, and runs the timers. Returns whether a send to self moved on.
  bool poll(Burst burst);
  bool has_output() const { return switchboard_.has_output(); }
  size_t transmit(std::span<Packet> buffers) { return switchboard_.transmit(buffers, clock_.now()); }
  // When to poll again if nothing arrives.
  Time next_poll() const {
    if (loopback_.has_work() || switchboard_.is_behind()) return clock_.wall_time_of({});
    return clock_.wall_time_of(std::min(switchboard_.next_timer(), messenger_.deadline()));
  }

  bool wants_notices() { return switchboard_.wants_notices(); }
  void on_notice(const Notice& notice) { switchboard_.on_notice(notice, clock_.now()); }

  // For a carrier of the caller's own, which takes over the channels of some peers.
  Context context() { return {config_, messenger_, counters_}; }
  PeerTable& peers() { return peers_; }
  Time now() const { return clock_.now(); }
  bool uses_network() const { return switchboard_.is_used(); }

  // Call it between polls until it returns true.
  bool close();
  std::vector<PeerStats> peer_stats() const { return switchboard_.peer_stats(); }

 private:
  void reach_source(const Selector& selector);
  [[gnu::cold]] void do_chores();
  void report_full_send_buffer();

  Config config_;
  Counters& counters_;
  security::Identity identity_;
  wire::AddressBytes address_;
  PeerTable peers_;
  RunningClock clock_;
  message::Messenger messenger_;
  Loopback loopback_;
  Switchboard switchboard_;
  Time drained_at_{};
  Time next_chores_{};
  Time awaiting_closed_since_ = kNever;
  bool told_of_closed_ = false;
  bool told_of_cap_ = false;
  Time closing_since_ = kNever;
  bool told_of_wait_ = false;
};

}  // namespace sluice::core
