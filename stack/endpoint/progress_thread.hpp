#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

#include "base/time.hpp"
#include "stack/endpoint/progress_lock.hpp"

namespace sluice {

// The thread that polls while the application does not, so that a computing rank still acks, resends and
// moves its transfers.
class ProgressThread {
 public:
  // `poll` is called with the lock held, and returns whether anything moved.
  // `on_tick` is called at every tick without the lock, also while the application polls.
  ProgressThread(ProgressLock& lock, std::function<bool()> poll, std::function<void()> on_tick);
  ~ProgressThread();

  // With the lock held.
  void on_application_poll() {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  // False while it ticks slowly, to spare a rank that has not communicated for a while.
  bool is_alert() const { return alert_.load(std::memory_order_relaxed); }
  void on_application_send() { sent_.store(true, std::memory_order_relaxed); }

 private:
  void run();
  bool sleep(Duration duration);
  bool work(uint64_t polls);

  ProgressLock& lock_;
  std::function<bool()> poll_;
  std::function<void()> on_tick_;
  std::atomic<uint64_t> polls_ = 0;
  std::atomic<bool> sent_ = false;
  std::atomic<bool> alert_ = true;
  std::atomic<bool> stopping_ = false;
  std::mutex sleep_mutex_;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace sluice
