#include "stack/endpoint/progress_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace sluice {
namespace {

constexpr Duration kTick = 1ms;
constexpr Duration kSlowTick = 10ms;
constexpr int kQuietTicksToDoze = 100;
// While packets flow it keeps polling, since the next are a round trip away at most.
constexpr Duration kStayAfterWork = 100us;

// A thread inherits this mask, and so never takes a signal that is meant for the application.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

std::atomic<bool> process_exiting = false;
std::atomic<int> progress_threads_at_work = 0;

// OpenSSL frees its state at exit. It has started before any progress thread, so our handler runs before its
// own.
void halt_progress_threads_at_exit() {
  static const pid_t process = getpid();
  [[maybe_unused]] static const int registered = std::atexit([] {
    process_exiting = true;
    while (progress_threads_at_work != 0 && getpid() == process) std::this_thread::yield();
  });
}

}  // namespace

ProgressThread::ProgressThread(ProgressLock& lock, std::function<bool()> poll, std::function<void()> on_tick)
    : lock_(lock), poll_(std::move(poll)), on_tick_(std::move(on_tick)) {
  halt_progress_threads_at_exit();
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "sluice-progress");
}

ProgressThread::~ProgressThread() {
  {
    const std::lock_guard guard(sleep_mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

bool ProgressThread::sleep(Duration duration) {
  std::unique_lock guard(sleep_mutex_);
  return !wake_.wait_for(guard, duration, [&] { return stopping_.load(); });
}

// Nobody is there to take an exception, and going on without a progress thread would hang the job.
void ProgressThread::run() try {
  uint64_t seen = 0;
  int quiet_ticks = 0;
  while (sleep(alert_ ? kTick : kSlowTick)) {
    on_tick_();
    const uint64_t polls = polls_.load(std::memory_order_relaxed);
    const bool sent = sent_.exchange(false, std::memory_order_relaxed);
    const bool active = std::exchange(seen, polls) != polls || work(polls) || sent;
    quiet_ticks = active ? 0 : std::min(quiet_ticks + 1, kQuietTicksToDoze);
    alert_ = quiet_ticks < kQuietTicksToDoze;
  }
} catch (const std::exception& error) {
  report(std::string("cannot go on: ") + error.what());
  std::abort();
}

// One burst a hold, until the packets stop or the application is back.
bool ProgressThread::work(uint64_t polls) {
  bool moved = false;
  Time stay_until{};
  do {
    std::unique_lock hold(lock_, std::try_to_lock);
    if (!hold || polls_.load(std::memory_order_relaxed) != polls) return true;
    ++progress_threads_at_work;
    const bool progressed = !process_exiting && poll_();
    --progress_threads_at_work;
    if (progressed) {
      moved = true;
      stay_until = steady_now() + kStayAfterWork;
    } else if (moved) {
      hold.unlock();
      std::this_thread::yield();
    }
  } while (steady_now() < stay_until && !stopping_);
  return moved;
}

}  // namespace sluice
