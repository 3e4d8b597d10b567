#pragma once

#include <algorithm>

#include "stack/core/core.hpp"
#include "stack/shm/shm_link.hpp"

namespace sluice::shm {

// Carries the channels of the peers on this host, through shared memory.
class ShmTransport final : public message::Transport {
 public:
  ShmTransport(core::Core& core, std::unique_ptr<Bootstrap> bootstrap);

  // Takes the peer over if it is on this host. Throws Error.
  void claim_if_local(PeerId id, const wire::Address& address);
  bool is_used() const { return !watched_.empty(); }

  void on_send(message::Channel& channel, bool may_hold) override;
  MutableBytes reserve(message::Channel& channel, size_t least, size_t most) override {
    return peer_of(channel.peer).link.reserve(least, most);
  }
  void connect(message::Channel& channel) override;
  void wake(message::Channel& channel) override { ready_.push(channel.peer); }

  bool has_input() const {
    return std::ranges::any_of(sources_, [](const ShmPeer* each) { return each->link.has_input(); });
  }
  // These make no system call, except to copy a large message, and return whether anything moved.
  bool poll();
  bool flush() { return !ready_.empty() && write_ready(); }

  // Has each peer make descriptor() readable when it next writes to us. That takes effect within
  // microseconds.
  void want_doorbells(bool wanted);
  int descriptor() const { return bootstrap_->descriptor(); }
  // For the progress thread, without the lock: looks for new peers and deaths, so that polls need not.
  void on_tick() {
    if (bootstrap_->has_events()) has_events_.store(true, std::memory_order_relaxed);
  }
  // Acts on that, and now and then checks that every peer still runs. Returns whether input waits after that.
  bool run_timers(Time now) {
    if (!has_events_.load(std::memory_order_relaxed) && now < next_check_) [[likely]]
      return false;
    check_peers(now);
    return std::ranges::any_of(sources_, [&](const ShmPeer* each) { return is_readable(*each); });
  }

  // Call it between polls until it returns true.
  bool close();
  void add_stats(std::vector<core::PeerStats>& stats) const;

 private:
  struct ShmPeer {
    message::Channel& channel;
    ShmLink link;
    uint64_t heartbeat = 0;
    Time heartbeat_seen{};
    Time next_connect{};
    Time waits_until{};   // past the timeout
    bool absent = false;  // nobody listens at its name
    bool wanted_lately = false;
    bool is_watched = false;
    core::StopDetector stop_detector;
  };

  ShmPeer& peer_of(PeerId id) { return id < by_peer_.size() && by_peer_[id] ? *by_peer_[id] : add_peer(id); }
  [[gnu::cold]] ShmPeer& add_peer(PeerId id);
  bool shares_host(const wire::Address& address);
  void watch(ShmPeer& peer);
  bool ensure_tx(ShmPeer& peer) { return peer.link.has_tx() || open_tx(peer); }
  [[gnu::cold]] bool open_tx(ShmPeer& peer);
  bool write(ShmPeer& peer);
  bool write_ready();
  bool is_readable(const ShmPeer& source) const {
    return source.link.has_input() && !context_.engine.is_flooded(source.channel);
  }
  void read(ShmPeer& peer);
  [[gnu::cold]] void check_peers(Time now);
  void take_events();
  void on_hang_up(ShmPeer& peer);
  void check(ShmPeer& peer, Time now);
  void check_absent(ShmPeer& peer, Time now);
  void check_silent(ShmPeer& peer, Time now);
  [[gnu::cold]] void lose(ShmPeer& peer, std::string_view reason);

  core::Core& core_;
  core::Context context_;
  wire::Address self_;
  std::unique_ptr<Bootstrap> bootstrap_;
  std::vector<std::unique_ptr<ShmPeer>> by_peer_;
  std::vector<ShmPeer*> watched_;  // all but those that are gone, or absent and not needed
  std::vector<ShmPeer*> sources_;  // those with a ring to us
  core::PeerQueue ready_;
  core::PeerQueue blocked_;
  std::atomic<bool> has_events_ = false;
  bool wants_doorbells_ = false;
  Time next_check_{};
  std::string last_error_;
};

}  // namespace sluice::shm
