#pragma once

#include <rdma/fi_eq.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "mpi_adapter/libfabric/boundary.hpp"
#include "stack/endpoint/endpoint.hpp"

namespace sluice::ofi {

// The endpoints that reading a completion queue or a counter drives. Hold the domain's lock for every call.
class DrivenEndpoints {
 public:
  // While `is_idle` answers true, the endpoint is left to others.
  void attach(sluice::Endpoint& endpoint, std::function<bool()> is_idle = nullptr) {
    detach(endpoint);  // one that is bound twice is still polled only once
    driven_.push_back({&endpoint, std::move(is_idle)});
  }
  void detach(sluice::Endpoint& endpoint) {
    std::erase_if(driven_, [&](const Driven& driven) { return driven.endpoint == &endpoint; });
  }

  void poll() const {
    for (const Driven& driven : driven_) {
      if (driven.is_due()) driven.endpoint->poll();
    }
  }

  void poll_before_sleep() const {
    for (const Driven& driven : driven_) {
      if (driven.is_due()) driven.endpoint->poll_before_sleep();
    }
  }

  // May release the lock.
  void yield_if_idle(std::unique_lock<ProgressLock>& hold) const {
    const auto waits = [](const Driven& driven) {
      return driven.is_due() && driven.endpoint->should_yield();
    };
    if (!std::ranges::all_of(driven_, waits)) return;
    hold.unlock();
    sched_yield();
  }

 private:
  struct Driven {
    bool is_due() const { return !is_idle || !is_idle(); }
    sluice::Endpoint* endpoint;
    std::function<bool()> is_idle;
  };

  std::vector<Driven> driven_;
};

// The ways to wait that need nothing but retry_for().
inline bool can_wait_by(fi_wait_obj object) {
  return object == FI_WAIT_NONE || object == FI_WAIT_UNSPEC || object == FI_WAIT_YIELD;
}

// Repeats `attempt` while it answers -FI_EAGAIN, which is also the answer once the time is up.
// A negative timeout never is. A long wait naps between attempts, to spare the core.
template <class Attempt>
auto retry_for(int timeout_ms, Attempt attempt) -> decltype(attempt()) {
  constexpr std::chrono::milliseconds kSpin{1};
  constexpr std::chrono::microseconds kNap{100};
  const auto start = steady_now();
  for (;;) {
    const auto result = attempt();
    if (result != -FI_EAGAIN) return result;
    const auto waited = steady_now() - start;
    if (timeout_ms >= 0 && waited >= std::chrono::milliseconds(timeout_ms)) return result;
    if (waited > kSpin) std::this_thread::sleep_for(kNap);
  }
}

}  // namespace sluice::ofi
