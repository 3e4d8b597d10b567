#include "stack/endpoint/progress_thread.hpp"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/background_thread.hpp"

namespace sluice {
namespace {

constexpr Duration kQuietToRest = 100ms;
// A job that is shorter gains nothing from a faster lock.
constexpr Duration kStartUp = 100ms;
// What cannot wake the thread, such as a timer, then waits only for a small share of the quiet before it.
constexpr int kQuietPerSleep = 4;
// While packets flow it keeps polling, since the next are a round trip away at most.
constexpr Duration kStayAfterWork = 100us;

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

ProgressThread::ProgressThread(ProgressLock& lock, Duties duties)
    : lock_(lock),
      duties_(std::move(duties)),
      ticks_(steady_now()),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) throw Error("cannot start the progress thread: {}; raise \"ulimit -n\"", error_text());
  watched_.push_back({.fd = wake_.get(), .events = POLLIN});
  for (const auto* list : {&duties_.listeners, &duties_.descriptors}) {
    for (const int descriptor : *list) watched_.push_back({.fd = descriptor, .events = POLLIN});
  }
  halt_progress_threads_at_exit();
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "sluice-progress");
}

ProgressThread::~ProgressThread() {
  stopping_ = true;
  wake();
  thread_.join();
}

void ProgressThread::wake() { eventfd_write(wake_.get(), 1); }

void ProgressThread::end_rest() {
  on_operation();
  if (duties_.longest_sleep > kSlowTick) wake();
}

// Returns whether one of the first `watched` descriptors cut it short.
bool ProgressThread::sleep(Duration duration, size_t watched) {
  const timespec time{.tv_nsec = duration.count()};
  if (ppoll(watched_.data(), watched, &time, nullptr) <= 0) return false;
  if (eventfd_t count = 0; watched_.front().revents != 0) eventfd_read(wake_.get(), &count);
  return true;
}

// A listener stays readable until a poll has served it, so the short ticks that follow do not watch it.
bool ProgressThread::await_tick(bool started) {
  const Duration tick = ticks_.next(steady_now(), started);
  const bool woken = sleep(tick, tick > TickPolicy::kTick ? 1 + duties_.listeners.size() : 1);
  if (woken) ticks_.on_help(steady_now());
  return woken;
}

// Nobody is there to take an exception, and going on without a progress thread would hang the job.
void ProgressThread::run() try {
  uint64_t seen = 0;
  Time active_at = steady_now();
  bool started = false;  // an operation, during the last sleep
  Time start_up_ends = active_at + kStartUp;
  enum class Sleep : uint8_t { kShort, kSlow, kUntilWoken } next = Sleep::kShort;
  for (;;) {
    const Duration longest =
        std::clamp((steady_now() - active_at) / kQuietPerSleep, kSlowTick, duties_.longest_sleep);
    const bool woken = next == Sleep::kShort  ? await_tick(started)
                       : next == Sleep::kSlow ? sleep(kSlowTick, 1)
                                              : sleep(longest, watched_.size());
    if (stopping_) return;
    if (steady_now() > start_up_ends) {
      start_up_ends = kNever;
      lock_.allow_favourite();
    }
    const bool wants_tick = duties_.on_tick();
    const uint64_t polls = polls_.load(std::memory_order_relaxed);
    started = started_.exchange(false, std::memory_order_relaxed);
    if (started) alert_ = true;
    const Moved moved = std::exchange(seen, polls) != polls ? Moved::kMessages : work(polls);
    if (started || moved == Moved::kMessages) active_at = steady_now();
    alert_ = steady_now() - active_at < kQuietToRest;
    // It sleeps long only once a poll has said that it rests, so that others wake it. And a descriptor that
    // no poll has emptied must not keep it spinning.
    const bool may_sleep_long = next != Sleep::kShort && !wants_tick && (!woken || moved != Moved::kNothing);
    next = alert_ ? Sleep::kShort : may_sleep_long ? Sleep::kUntilWoken : Sleep::kSlow;
  }
} catch (const std::exception& error) {
  report(std::string("cannot go on: ") + error.what());
  std::abort();
}

// One burst a hold, until the packets stop or the application is back.
ProgressThread::Moved ProgressThread::work(uint64_t polls) {
  Moved most = Moved::kNothing;
  Moved moved = Moved::kNothing;
  Time stay_until{};
  do {
    std::unique_lock hold(lock_, std::try_to_lock);
    if (!hold || polls_.load(std::memory_order_relaxed) != polls) return Moved::kMessages;
    ++progress_threads_at_work;
    moved = process_exiting ? Moved::kNothing : duties_.poll(!is_alert() && most != Moved::kMessages);
    --progress_threads_at_work;
    most = std::max(most, moved);
    if (moved == Moved::kMessages) {
      const Time now = steady_now();
      ticks_.on_help(now);
      stay_until = now + kStayAfterWork;
    } else if (most == Moved::kMessages) {
      hold.unlock();
      std::this_thread::yield();
    }
  } while ((moved != Moved::kNothing || steady_now() < stay_until) && !stopping_);
  return most;
}

}  // namespace sluice
