#pragma once

#include <functional>
#include <memory>

#include "tools/perf/report/results.hpp"

namespace sluice::tools::perf {

class Watch;

// What one process does in a measurement. Any call may throw Error.
class Side {
 public:
  using Sink = std::function<void(const Result&)>;

  Side() = default;
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  virtual ~Side() = default;

  // What the other end must meet() to reach this one. It may hold a secret: it goes only into a Line.
  virtual std::string address() const = 0;
  virtual void meet(const std::string& /*address*/) {}

  virtual void run(Watch& watch, const Sink& sink) = 0;
  virtual End state() = 0;
};

// Each starts the driver. The plan must outlive it.
std::unique_ptr<Side> open_stack_leader(const Plan& plan);
std::unique_ptr<Side> open_stack_follower(const Plan& plan);
std::unique_ptr<Side> open_raw_sender(const Plan& plan);
std::unique_ptr<Side> open_raw_receiver(const Plan& plan);

}  // namespace sluice::tools::perf
