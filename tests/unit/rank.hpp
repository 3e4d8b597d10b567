#pragma once

#include <atomic>
#include <mutex>

#include "stack/endpoint/endpoint.hpp"

namespace sluice {

// An endpoint that counts its completions.
struct Rank final : CompletionHandler {
  explicit Rank(const Settings& settings) : endpoint(settings, *this, lock) {}

  void on_sent(const Completion& completion) override {
    (completion.status == Status::kOk ? done : failed)++;
  }
  void on_received(const Completion& completion) override { on_sent(completion); }

  Status send(Rank& to, Bytes payload, uint64_t tag = 0) {
    const std::lock_guard hold(lock);
    return endpoint.send({endpoint.add_peer(to.endpoint.address()), payload, {tag}});
  }
  Status receive(Rank& from, MutableBytes buffer, uint64_t tag = 0) {
    const std::lock_guard hold(lock);
    return endpoint.receive({{endpoint.add_peer(from.endpoint.address()), tag}, buffer});
  }
  void poll() {
    const std::lock_guard hold(lock);
    endpoint.poll();
  }

  std::atomic<int> done = 0;
  std::atomic<int> failed = 0;
  ProgressLock lock;
  Endpoint endpoint;
};

}  // namespace sluice
