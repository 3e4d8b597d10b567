#include "stack/endpoint/progress_loop.hpp"

#include <array>
#include <utility>

#include "base/invariant.hpp"

namespace sluice {
namespace {

// A run of sends never reads completions, so it has to look for acks by itself.
constexpr Duration kPollWhileSending = 20us;

// Where sending is cheap, a message's first packets leave while the next are sealed, and the peer checks them
// meanwhile.
constexpr std::array<size_t, 8> kFirstBursts = {2, 2, 2, 2, 4, 4, 8, 8};

// A caller that does nothing but poll is waiting. The rings are then looked at several times in a call, as
// the way out to it and back would delay what arrives meanwhile.
constexpr Duration kAwaitedGap = 600ns;
constexpr int kLooks = 16;

// Polls in a row that may end as soon as shared memory has brought something.
constexpr unsigned kMaxShortcuts = 16;

// A system call takes longer than a message through shared memory, so a quiet socket is asked less often.
constexpr Duration kQuietAfter = 100us;
constexpr Duration kQuietPollGap = 2us;
constexpr Duration kUnusedPollGap = 20us;

}  // namespace

ProgressLoop::ProgressLoop(core::Core& core, Device& device, Queue& queue, shm::ShmTransport* shm_transport)
    : core_(core),
      device_(device),
      queue_(queue),
      shm_(shm_transport),
      buffers_(queue.transmit(0)),
      polls_by_system_call_(device.info().polls_by_system_call),
      is_bypass_(!device.info().sends_by_system_call) {}

void ProgressLoop::read_clock() { core_.set_time(now_ = clock_.now()); }

bool ProgressLoop::poll() {
  if constexpr (kChecksInvariantsInPolls) core_.check_invariants();
  core_.flush_batches();
  bool moved = false;
  bool network_due = true;
  if (shm_ && shm_->is_used()) {
    moved = shm_->poll();
    if (moved && !core_.has_output() && ++shortcuts_ < kMaxShortcuts) return true;
    if (polls_by_system_call_) {
      read_clock();
      network_due = is_network_due();
    }
  }
  if (network_due) moved |= exchange();
  if (shm_) moved |= shm_->run_timers(core_.now());
  if (moved || shortcuts_ > 0) moved_at_ = now_;
  shortcuts_ = 0;
  return moved;
}

bool ProgressLoop::is_network_due() const {
  return core_.has_output() || now_ - network_moved_at_ < kQuietAfter ||
         now_ - network_polled_at_ >= (core_.uses_network() ? kQuietPollGap : kUnusedPollGap);
}

// A burst's worth in and out, on one reading of the clock.
bool ProgressLoop::exchange() {
  const Burst burst = receive();
  read_clock();
  const Duration gap = now_ - std::exchange(network_polled_at_, now_);
  const bool looped = core_.poll(burst);
  const bool moved = (core_.has_output() && transmit()) || !burst.packets.empty();
  if (moved) network_moved_at_ = now_;
  if (core_.wants_peer_errors()) [[unlikely]] {
    for (const PeerError& error : device_.take_peer_errors()) core_.on_peer_error(error);
  }
  if (core_.widest_pipe() > buffered_pipe_) [[unlikely]] {
    buffered_pipe_ = 2 * core_.widest_pipe();
    device_.grow_buffers(buffered_pipe_);
  }
  is_awaited_ = is_bypass_ && !moved && !looped && gap < kAwaitedGap;
  return moved || looped;
}

inline Burst ProgressLoop::receive() {
  for (int looks = is_awaited_ ? kLooks : 1;; looks--) {
    const auto [packets, drained] = queue_.receive();
    if (!packets.empty() || looks == 1 || (shm_ && shm_->has_input()))
      return {{packets.data(), packets.size()}, drained};
  }
}

void ProgressLoop::flush_network() {
  read_clock();
  is_awaited_ = false;
  if (transmit()) moved_at_ = network_moved_at_ = now_;
  if (now_ - network_polled_at_ > kPollWhileSending) exchange_within_send();
}

// Were this time taken for the application's, a slow driver would end each run of sends. The lone packets
// would bring more acks, and so keep it slow.
void ProgressLoop::exchange_within_send() {
  const Time began = now_;
  exchange();
  if (is_bypass_) return;
  const Duration transmitting = now_ - network_polled_at_;  // the core has been told of that
  read_clock();
  core_.on_polled_within_send(now_ - began - transmitting);
}

bool ProgressLoop::transmit() {
  bool sent = false;
  if (is_bypass_ && !is_streaming_) {
    for (size_t i = 0; i < kFirstBursts.size() && core_.has_output(); i++)
      sent |= transmit_burst(kFirstBursts[i]);
  } else {
    sent = transmit_burst(buffers_.size());
    // All of a message's unscheduled bytes leave before its send returns.
    if (sent && !is_streaming_ && core_.has_output()) transmit_burst(buffers_.size());
  }
  is_streaming_ = core_.has_output();
  return sent;
}

inline bool ProgressLoop::transmit_burst(size_t most) {
  const size_t count = core_.transmit(buffers_.first(std::min(most, buffers_.size())));
  if (count > 0 || buffers_.empty()) buffers_ = queue_.transmit(count);
  if (count > 0 && !is_bypass_) {
    const Time before = core_.now();
    read_clock();
    core_.on_transmitted(core_.now() - before);
  }
  return count > 0;
}

}  // namespace sluice
