#pragma once

#include <atomic>
#include <mutex>

namespace sluice {

// Guards endpoints, and whatever their completion handlers touch, between callers and progress threads.
//
// An atomic instruction waits for every earlier store, and those to a ring take as long as the wire. So the
// first thread to call gets in with plain loads and stores, and a progress thread pays for that with
// one membarrier(2) each time that the application goes away. Once a second application thread calls, it is
// an ordinary mutex for good. A progress thread shares its core with the application, so nobody spins here,
// and a progress thread gives way.
class ProgressLock {
 public:
  void lock() {
    if (favourite_.load(std::memory_order_relaxed) == __builtin_thread_pointer()) [[likely]] {
      favourite_inside_.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (!barred_.load(std::memory_order_acquire)) [[likely]]
        return;
      favourite_inside_.store(false, std::memory_order_release);
    }
    lock_mutex();
  }

  void unlock() {
    if (by_mutex_) [[unlikely]]
      return unlock_mutex();
    favourite_inside_.store(false, std::memory_order_release);
  }

  // Until this call it is an ordinary mutex. The kernel takes some 10 ms over it, so a progress thread makes
  // it.
  void allow_favourite();
  // For progress threads: fails if a caller holds the lock or waits for it.
  bool try_lock();

 private:
  void lock_mutex();
  void unlock_mutex();
  bool bar_favourite();

  std::atomic<void*> favourite_ = nullptr;
  std::atomic<bool> favourite_inside_ = false;
  std::atomic<bool> barred_ = false;  // the favourite must take the mutex too
  std::atomic<bool> allows_favourite_ = false;
  bool by_mutex_ = false;
  bool no_favourite_ = false;
  std::atomic<int> waiting_ = 0;
  std::mutex mutex_;
};

}  // namespace sluice
