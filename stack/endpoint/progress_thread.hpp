#pragma once

#include <poll.h>

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "base/time.hpp"
#include "driver/host/descriptor.hpp"
#include "stack/endpoint/progress_lock.hpp"
#include "stack/endpoint/tick_policy.hpp"

namespace sluice {

// The thread that polls while the application does not, so that a computing rank still acks, resends and
// moves its transfers. It is alert while messages move, and then rests: it sleeps ever longer, or until
// something wakes it.
class ProgressThread {
 public:
  static constexpr Duration kSlowTick = TickPolicy::kSlowTick;

  enum class Moved : uint8_t { kNothing, kOnlyUpkeep, kMessages };

  struct Duties {
    // Called with the lock held, and told whether the thread rests.
    std::function<Moved(bool)> poll;
    // Called at every tick without the lock, also while the application polls. Returns whether it wants
    // another soon.
    std::function<bool()> on_tick;
    std::vector<int> listeners;    // of callers that polls do not see; a readable one ends any long sleep
    std::vector<int> descriptors;  // one that is readable ends a rest's sleep
    Duration longest_sleep = kSlowTick;
  };

  // Throws Error.
  ProgressThread(ProgressLock& lock, Duties duties);
  ~ProgressThread();

  // With the lock held.
  void on_application_poll() {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  void on_operation() { started_.store(true, std::memory_order_relaxed); }
  // The application is back. This makes a system call only if the thread may sleep for more than a slow tick.
  void end_rest();

  bool is_alert() const { return alert_.load(std::memory_order_relaxed); }

 private:
  void run();
  bool sleep(Duration duration, size_t watched);
  bool await_tick(bool started);
  Moved work(uint64_t polls);
  void wake();

  ProgressLock& lock_;
  Duties duties_;
  TickPolicy ticks_;
  Descriptor wake_;
  std::vector<pollfd> watched_;  // wake_, the listeners, the descriptors
  std::atomic<uint64_t> polls_ = 0;
  std::atomic<bool> started_ = false;
  std::atomic<bool> alert_ = true;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace sluice
