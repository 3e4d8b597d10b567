#pragma once

#include <string>

#include "base/time.hpp"
#include "stack/endpoint/yield_policy.hpp"
#include "stack/nic/listener.hpp"

namespace sluice::nic {

struct DaemonOptions {
  std::string driver;
  Policy policy;
  bool owns_core = false;  // it need not sleep while it has clients
};

// `sluice nic`: lends one device, or several as rails, to all ranks of a host. It sees only sealed datagrams,
// and holds no keys.
class Daemon {
 public:
  // Throws Error.
  explicit Daemon(const DaemonOptions& options);

  const DeviceInfo& info() const { return info_; }
  const Counters& counters();

  // Call it in a loop. It returns within a few milliseconds.
  void step();

 private:
  Daemon(const DaemonOptions& options, Descriptor listener);
  void rest(Time now);

  Counters counters_;
  std::deque<Rail> rails_;
  DeviceInfo info_;
  Listener listener_;
  bool owns_core_;
  YieldPolicy yield_policy_;
  Time moved_at_{};
  Time next_tick_{};
};

}  // namespace sluice::nic
