#pragma once

#include <functional>
#include <memory>

#include "tools/perf/report/results.hpp"

namespace sluice::tools::perf {

class Monitor;

// What one process does in a measurement. Any call may throw Error.
class Role {
 public:
  using Sink = std::function<void(const Result&)>;

  Role() = default;
  Role(const Role&) = delete;
  Role& operator=(const Role&) = delete;
  virtual ~Role() = default;

  // What the other end needs in order to reach this one. It may hold a secret: it goes only into a
  // ControlChannel.
  virtual std::string address() const = 0;
  virtual void set_peer_address(const std::string& /*address*/) {}

  virtual void run(Monitor& monitor, const Sink& sink) = 0;
  virtual EndState state() = 0;
};

// Each starts the driver. The plan must outlive it.
std::unique_ptr<Role> open_stack_leader(const Plan& plan);
std::unique_ptr<Role> open_stack_follower(const Plan& plan);
std::unique_ptr<Role> open_raw_sender(const Plan& plan);
std::unique_ptr<Role> open_raw_receiver(const Plan& plan);

}  // namespace sluice::tools::perf
