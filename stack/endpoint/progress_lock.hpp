#pragma once

#include <atomic>
#include <mutex>

namespace sluice {

// Guards endpoints, and whatever their completion handlers touch, between callers and keepers.
// A keeper shares its core with the application, so nobody spins here, and a keeper gives way.
class ProgressLock {
 public:
  void lock() {
    if (mutex_.try_lock()) return;
    waiting_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }
  void unlock() { mutex_.unlock(); }

  // For keepers: fails if a caller holds the lock or waits for it.
  bool try_lock() { return waiting_.load(std::memory_order_relaxed) == 0 && mutex_.try_lock(); }

 private:
  std::mutex mutex_;
  std::atomic<int> waiting_ = 0;
};

}  // namespace sluice
