#pragma once

#include <atomic>
#include <mutex>

#include "driver/dpdk/pci/running_port.hpp"
#include "driver/host/background_thread.hpp"

namespace sluice::dpdk {

// Looks after a running port, on a thread of its own: its link, its driver's timers, and resets. A reset can
// take seconds, in which the rank goes on with its other rails.
//
// | From       | What happens                                      | To         | Queues   |
// |------------|---------------------------------------------------|------------|----------|
// | running    | the link comes up                                 | running    | announce |
// | running    | INTR_RESET (iavf, ixgbe's functions, ena)         | resetting  | pause    |
// | resetting  | all queues have paused, and a restart works       | running    | announce |
// | running    | ERR_RECOVERING (bnxt)                             | recovering | pause    |
// | recovering | RECOVERY_SUCCESS                                  | running    | announce |
// | any        | RECOVERY_FAILED or INTR_RMV                       | lost       | pause    |
class Monitor {
 public:
  Monitor(RunningPort& running, std::string name);
  ~Monitor();

  // Changes whenever a queue must call leave(), if it had joined, and then join().
  uint32_t epoch() const { return epoch_.load(std::memory_order_relaxed); }
  // Whether the queue may use the port and its pool in that epoch. If so, it announces our address.
  bool join(uint32_t epoch);
  void leave() { running_queues_--; }

  void collect_counters(Counters& counters);

 private:
  enum class State : uint8_t { kRunning, kResetting, kRecovering, kLost };

  void on_event(int event);
  void listen_for_events(bool is_on);
  void tick(Time now);
  void set_paused(bool is_paused);
  void try_restart(Time now);
  void watch_link(Time now);

  RunningPort& running_;
  std::string name_;
  std::atomic<State> wanted_ = State::kRunning;  // by the driver's last event
  std::atomic<uint32_t> epoch_ = 2;              // odd while the queues must pause
  std::atomic<int> running_queues_ = 0;
  std::mutex port_mutex_;

  State state_ = State::kRunning;
  bool link_up_ = true;
  bool has_reported_failure_ = false;
  int announcements_left_;
  Time next_step_;  // an announcement, or a try at a restart
  std::optional<BackgroundThread> thread_;
};

}  // namespace sluice::dpdk
