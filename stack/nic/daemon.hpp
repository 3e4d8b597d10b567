#pragma once

#include <string>

#include "stack/nic/listener.hpp"

namespace sluice::nic {

struct DaemonOptions {
  std::string driver;
  Policy policy;
  std::vector<unsigned> cores;  // a worker keeps to each; without any, one runs anywhere
  std::string socket_file;      // if it is to listen there too
};

// `sluice nic`: lends one device, or several as rails, to all ranks of a host. It sees only sealed datagrams,
// and holds no keys. Its workers move the packets, and its caller's thread deals with the clients' sockets.
class Daemon {
 public:
  // Throws Error.
  explicit Daemon(const DaemonOptions& options);

  const DeviceInfo& info() const { return info_; }
  Counters counters();

  // Call it in a loop. It returns at a signal, or within a fraction of a second.
  void step();

 private:
  Daemon(const DaemonOptions& options, std::vector<Descriptor> listeners);

  std::vector<std::unique_ptr<Device>> devices_;
  DeviceInfo info_;
  Counters of_devices_;
  std::deque<Worker> workers_;
  std::optional<Listener> listener_;  // it stops the workers as it goes
};

}  // namespace sluice::nic
