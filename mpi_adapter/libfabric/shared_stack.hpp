#pragma once

#include <memory>

#include "stack/endpoint/endpoint.hpp"

namespace sluice::ofi {

class Endpoint;

// The sluice::Endpoint under one libfabric endpoint, or under two of which one carries messages and the other
// one-sided operations. It hands each its own completions, and lives until both have closed.
class SharedStack final : private CompletionHandler {
 public:
  enum class Role { kMessages, kOneSided, kBoth };

  // Throws Error.
  SharedStack(const Settings& settings, ProgressLock& lock)
      : peer_timeout_(settings.peer_timeout), stack_(settings, *this, lock) {}

  sluice::Endpoint& stack() { return stack_; }
  Duration peer_timeout() const { return peer_timeout_; }

  // A role is taken only once, as the stack may still hold its operations.
  bool is_free(Role role) const;

  // Hold the domain's lock for these.
  void join(Role role, Endpoint& endpoint);
  void leave(const Endpoint& endpoint);
  // Whether an endpoint other than this one carries messages, and so is polled.
  bool is_polled_for(const Endpoint& endpoint) const {
    return messages_.endpoint != nullptr && messages_.endpoint != &endpoint;
  }

 private:
  struct User {
    Endpoint* endpoint = nullptr;
    bool has_joined = false;
  };

  void on_sent(const Completion& completion) override;
  void on_received(const Completion& completion) override;
  void on_accessed(const Completion& completion) override;
  void on_signalled(const Completion& completion) override;

  Duration peer_timeout_;
  User messages_;
  User one_sided_;
  sluice::Endpoint stack_;  // after all that its progress thread can reach
};

}  // namespace sluice::ofi
