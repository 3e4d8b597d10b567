#pragma once

#include "driver/host/descriptor.hpp"
#include "tools/perf/control_channel.hpp"

namespace sluice::tools::perf {

// A child that runs `sluice perf serve`, on this host or through the plan's command. That ends by itself when
// its control channel closes, so also when this process is killed.
class PeerProcess {
 public:
  // Throws Error.
  explicit PeerProcess(const Plan& plan);
  PeerProcess(const PeerProcess&) = delete;
  PeerProcess& operator=(const PeerProcess&) = delete;
  ~PeerProcess();

  ControlChannel& control() { return control_; }

 private:
  bool has_ended() const;

  pid_t child_ = 0;
  Descriptor socket_;
  ControlChannel control_;
};

}  // namespace sluice::tools::perf
