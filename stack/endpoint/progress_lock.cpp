#include "stack/endpoint/progress_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "base/time.hpp"

namespace sluice {
namespace {

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

void ProgressLock::allow_favourite() {
  allows_favourite_ = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

// Returns whether it is outside. Either way it cannot come in again.
bool ProgressLock::bar_favourite() {
  barred_ = true;
  return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && !favourite_inside_.load(std::memory_order_acquire);
}

void ProgressLock::lock_mutex() {
  if (!mutex_.try_lock()) {
    waiting_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }
  if (allows_favourite_ && !no_favourite_ && favourite_ != __builtin_thread_pointer()) {
    if (favourite_ == nullptr) {
      favourite_ = __builtin_thread_pointer();
    } else {
      while (favourite_ != nullptr && !bar_favourite()) std::this_thread::sleep_for(10us);
      favourite_ = nullptr;
      no_favourite_ = true;
    }
  }
  by_mutex_ = true;
}

bool ProgressLock::try_lock() {
  if (favourite_inside_.load(std::memory_order_relaxed) || waiting_.load(std::memory_order_relaxed) != 0 ||
      !mutex_.try_lock()) {
    return false;
  }
  if (favourite_ != nullptr && !barred_ && !bar_favourite()) {
    barred_ = false;
    mutex_.unlock();
    return false;
  }
  by_mutex_ = true;
  return true;
}

void ProgressLock::unlock_mutex() {
  by_mutex_ = false;
  if (favourite_ == __builtin_thread_pointer()) barred_.store(false, std::memory_order_release);
  mutex_.unlock();
}

}  // namespace sluice
