#pragma once

#include <algorithm>

#include "driver/host/interfaces.hpp"
#include "stack/core/core.hpp"
#include "stack/shm/shm_link.hpp"

namespace sluice::shm {

// What goes in this process's addresses. Throws Error.
wire::HostId host_id();

// Carries the channels of the peers on this host, through shared memory.
class ShmTransport final : public message::Transport {
 public:
  // Throws Error.
  explicit ShmTransport(core::Core& core);

  // Takes the peer over if it is on this host. Throws Error.
  void consider(PeerId peer, const wire::Address& address);
  bool is_used() const { return !watched_.empty(); }

  void on_send(message::Channel& channel, bool may_hold) override;
  std::byte* lend(message::Channel& channel, size_t size) override {
    return neighbour(channel.peer).link.lend(size);
  }
  void reach(message::Channel& channel) override;
  void wake(message::Channel& channel) override { ready_.push(channel.peer); }

  bool has_input() const {
    return std::ranges::any_of(heard_, [](const Neighbour* each) { return each->link.has_input(); });
  }
  // These make no system call, except to copy a large message, and return whether anything moved.
  bool poll();
  bool flush() { return !ready_.empty() && write_ready(); }

  // For the progress thread, without the lock: looks for callers and deaths, so that polls need not.
  void look_out() {
    if (bootstrap_.has_news()) has_news_.store(true, std::memory_order_relaxed);
  }
  // Acts on that, and now and then checks that every peer still runs.
  void tend(Time now) {
    if (has_news_.load(std::memory_order_relaxed) || now >= next_round_) [[unlikely]]
      make_round(now);
  }

  // Call it between polls until it returns true.
  bool close();
  void add_stats(std::vector<core::PeerStats>& stats) const;

 private:
  struct Neighbour {
    message::Channel& channel;
    ShmLink link;
    uint64_t pulse = 0;
    Time pulse_seen{};
    Time next_call{};
    Time waits_until{};   // past the timeout
    bool absent = false;  // nobody took our call
    bool reached_lately = false;
    bool is_watched = false;
    core::StopDetector stop_detector;
  };

  Neighbour& neighbour(PeerId peer) {
    return peer < by_peer_.size() && by_peer_[peer] ? *by_peer_[peer] : add_neighbour(peer);
  }
  [[gnu::cold]] Neighbour& add_neighbour(PeerId peer);
  bool shares_host(const wire::Address& address);
  void watch(Neighbour& neighbour);
  bool connect(Neighbour& neighbour) { return neighbour.link.has_outlet() || call(neighbour); }
  [[gnu::cold]] bool call(Neighbour& neighbour);
  bool write(Neighbour& neighbour);
  bool write_ready();
  void read(Neighbour& neighbour, int most);
  [[gnu::cold]] void make_round(Time now);
  void take_news();
  void on_hang_up(Neighbour& neighbour);
  void check(Neighbour& neighbour, Time now);
  void check_absent(Neighbour& neighbour, Time now);
  void check_silent(Neighbour& neighbour, Time now);
  [[gnu::cold]] void lose(Neighbour& neighbour, std::string_view reason);

  core::Core& core_;
  core::Context context_;
  wire::Address self_;
  shm::BootstrapSocket bootstrap_;
  std::vector<Interface> interfaces_;  // read when first needed
  std::vector<std::unique_ptr<Neighbour>> by_peer_;
  std::vector<Neighbour*> watched_;  // all but those that are gone, or absent and not needed
  std::vector<Neighbour*> heard_;    // those with a ring to us
  core::PeerQueue ready_;
  core::PeerQueue blocked_;
  std::atomic<bool> has_news_ = false;
  Time next_round_{};
  std::string last_error_;
};

}  // namespace sluice::shm
