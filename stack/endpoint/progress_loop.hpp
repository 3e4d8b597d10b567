#pragma once

#include "driver/device.hpp"
#include "stack/core/core.hpp"
#include "stack/endpoint/fast_clock.hpp"
#include "stack/endpoint/yield_policy.hpp"
#include "stack/shm/shm_transport.hpp"

namespace sluice {

// One loop over shared memory and the network, which blocks in neither. It is where the clock is read.
class ProgressLoop {
 public:
  // `shm_transport` may be null.
  ProgressLoop(core::Core& core, Device& device, Queue& queue, shm::ShmTransport* shm_transport);

  // Returns whether anything moved.
  bool poll();

  // Sends what a call of the application has given rise to.
  void flush() {
    if (shm_) shm_->flush();
    if (core_.has_output()) flush_network();
  }

  // Does what the last poll() has left for the next, such as applying acks and setting timers.
  void run_deferred() {
    core_.poll({.drained = false});
    flush();
  }

  bool should_yield() { return yield_policy_.should_yield(now_, moved_at_); }

 private:
  void flush_network();
  bool is_network_due() const;
  bool exchange();
  void exchange_within_send();
  Burst receive();
  bool transmit();
  bool transmit_burst(size_t most);
  void read_clock();

  core::Core& core_;
  Device& device_;
  Queue& queue_;
  shm::ShmTransport* shm_;
  std::span<PacketBuffer> buffers_;
  bool polls_by_system_call_;
  bool is_bypass_;             // a burst costs no system call
  bool is_awaited_ = false;    // the caller does nothing but poll
  bool is_streaming_ = false;  // the last transmit() left more to send
  unsigned shortcuts_ = 0;
  uint32_t buffered_pipe_ = 1 << 20;  // the device has been asked to hold so many bytes
  FastClock<> clock_;
  Time now_{};
  Time moved_at_{};
  Time network_polled_at_{};
  Time network_moved_at_{};
  YieldPolicy yield_policy_;
};

}  // namespace sluice
