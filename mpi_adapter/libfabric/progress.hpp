#pragma once

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "mpi_adapter/libfabric/boundary.hpp"
#include "stack/endpoint/endpoint.hpp"

namespace sluice::ofi {

// The endpoints that reading a completion queue or a counter drives. Hold the domain's lock for every call.
class DrivenEndpoints {
 public:
  void attach(sluice::Endpoint& endpoint) {
    detach(endpoint);  // one that is bound twice is still polled only once
    endpoints_.push_back(&endpoint);
  }
  void detach(sluice::Endpoint& endpoint) { std::erase(endpoints_, &endpoint); }

  void poll() const {
    for (sluice::Endpoint* endpoint : endpoints_) endpoint->poll();
  }

  // May release the lock.
  void yield_if_idle(std::unique_lock<ProgressLock>& hold) const {
    if (!std::ranges::all_of(endpoints_, &sluice::Endpoint::should_yield)) return;
    hold.unlock();
    sched_yield();
  }

 private:
  std::vector<sluice::Endpoint*> endpoints_;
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
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    const auto result = attempt();
    if (result != -FI_EAGAIN) return result;
    const auto waited = std::chrono::steady_clock::now() - start;
    if (timeout_ms >= 0 && waited >= std::chrono::milliseconds(timeout_ms)) return result;
    if (waited > kSpin) std::this_thread::sleep_for(kNap);
  }
}

}  // namespace sluice::ofi
