#include "stack/nic/worker.hpp"

#include <sched.h>

#include "base/error.hpp"
#include "driver/host/scheduling.hpp"
#include "stack/endpoint/fast_clock.hpp"
#include "stack/nic/crowding.hpp"

namespace sluice::nic {
namespace {

constexpr Duration kTick = 1ms;
constexpr Duration kSilenceBeforeNaps = 1ms;
constexpr Duration kLongestNap = 1ms;
// So that a nap adds little to a pause that the application has made anyway.
constexpr int kSilencePerNap = 16;
// With much shorter ones it would use up its share of the core, and no longer be let in when it wakes.
constexpr Duration kNapInCrowd = 25us;
// The clock would otherwise take a large share of an idle poll.
constexpr int kPollsPerLook = 8;
// A neighbour that is left out is asked for again.
constexpr size_t kMostNews = 4096;

}  // namespace

Worker::Worker(std::span<const std::unique_ptr<Device>> rails, std::deque<Worker>& all) {
  const auto index = static_cast<uint32_t>(all.size());
  for (const auto& device : rails) {
    const size_t rail = switches_.size();
    Switch& own = switches_.emplace_back(device->open_queue(counters_), device->info(), counters_, index);
    if (device->info().queues == 1) continue;
    own.wire().on_neighbour = [this, &all, rail](net::HostAddress address) {
      for (Worker& other : all) {
        if (&other != this) other.tell({rail, address});
      }
    };
  }
}

void Worker::start(std::optional<unsigned> own_core) {
  const SignalsBlocked blocked;
  thread_ = std::thread([this, own_core] { run(own_core.has_value()); });
  pthread_setname_np(thread_.native_handle(), "sluice-switch");
  if (!own_core) return;
  cpu_set_t cores{};
  CPU_SET(*own_core, &cores);
  if (pthread_setaffinity_np(thread_.native_handle(), sizeof cores, &cores) != 0)
    throw Error("cannot run on core {}; name one that this cgroup may use", *own_core);
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  pause_for([&](auto&, auto&) { is_stopping_ = true; });
  thread_.join();
}

Worker::Pause::Pause(Worker& worker) : worker_(worker) {
  worker_.is_wanted_ = true;
  worker_.polling_.lock();
}

Worker::Pause::~Pause() {
  worker_.is_wanted_ = false;
  worker_.polling_.unlock();
  worker_.is_wanted_.notify_one();
}

void Worker::run(bool owns_core) {
  wake_promptly();
  FastClock clock;
  YieldPolicy yield_policy;
  Crowding crowding;
  Time moved_at = clock.now();
  Time next_tick{};
  for (std::unique_lock polling(polling_); !is_stopping_;) {
    bool moved = false;
    for (int polls = 0; polls < kPollsPerLook; polls++) {
      for (Switch& each : switches_) moved |= each.poll();
    }
    if (has_news_.load(std::memory_order_relaxed)) learn();
    const Time now = clock.now();
    if (moved) moved_at = now;
    if (now >= next_tick) {
      for (Switch& each : switches_) each.set_time(now);
      next_tick = now + kTick;
    }
    const Duration silence = now - moved_at;
    const bool naps = silence > kSilenceBeforeNaps && !(owns_core && switches_.front().has_clients());
    if (naps || is_wanted_.load(std::memory_order_relaxed)) {
      polling.unlock();
      if (naps) std::this_thread::sleep_for(std::min(silence / kSilencePerNap, kLongestNap));
      is_wanted_.wait(true);
      polling.lock();
    } else if (!moved && crowding.is_crowded(now)) {
      std::this_thread::sleep_for(kNapInCrowd);
    } else if (!moved && yield_policy.should_yield(now, moved_at)) {
      std::this_thread::yield();
      crowding.on_yield(now, clock.now());
    }
  }
}

void Worker::tell(const Neighbour& neighbour) {
  const std::lock_guard lock(news_mutex_);
  if (news_.size() < kMostNews) news_.push_back(neighbour);
  has_news_ = true;
}

void Worker::learn() {
  std::unique_lock lock(news_mutex_);
  const std::vector<Neighbour> news = std::exchange(news_, {});
  has_news_ = false;
  lock.unlock();
  for (const auto& [rail, address] : news) switches_[rail].wire().learn(address);
}

}  // namespace sluice::nic
