#pragma once

#include <sys/types.h>

#include <atomic>
#include <unordered_map>

#include "base/time.hpp"
#include "stack/wire/address.hpp"
#include "stack/wire/control_message.hpp"

namespace sluice {

wire::ProcessState state_of_process(pid_t process);

// Tells from /proc whether a debugger is attached to this process, and whether another endpoint of this host
// is stopped.
class ProcessMonitor {
 public:
  explicit ProcessMonitor(Duration peer_timeout);

  // For the progress thread, without the lock. It allocates nothing.
  void on_tick();
  bool is_traced() const { return traced_.load(std::memory_order_relaxed); }

  // With the lock. It makes system calls.
  wire::ProcessState state_of(wire::EndpointId id) { return look_at(id, shortest_stop_); }
  // The same, but a stop counts at once.
  wire::ProcessState state_now(wire::EndpointId id) { return look_at(id, {}); }

 private:
  struct StoppedProcess {
    pid_t process = 0;
    uint64_t switches = 0;  // it has not run for as long as this stays the same
    Time since{};
  };

  wire::ProcessState look_at(wire::EndpointId id, Duration shortest_stop);
  wire::ProcessState find(wire::EndpointId id, Duration shortest_stop);

  Duration shortest_stop_;
  std::atomic<bool> traced_ = false;
  Time next_poll_{};
  // Each connection to a stopped process stays in its backlog, so we make only one.
  std::unordered_map<wire::EndpointId, StoppedProcess> stopped_;
};

}  // namespace sluice
