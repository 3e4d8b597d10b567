#pragma once

#include <map>
#include <string>

#include "driver/dpdk/eal.hpp"

namespace sluice::dpdk {

// DPDK's AF_XDP driver shows nobody its sockets and BPF objects, and leaves them open when a port closes, so
// that the queues stay taken. This finds them among the process's descriptors, and closes them in the end.
class XdpDescriptors {
 public:
  XdpDescriptors();
  XdpDescriptors(const XdpDescriptors&) = delete;
  XdpDescriptors& operator=(const XdpDescriptors&) = delete;
  ~XdpDescriptors();

  // Takes on those that were opened since the last call. Returns the socket among them, or -1.
  int adopt_new();

 private:
  using Targets = std::map<int, std::string>;  // as /proc shows them: "socket:[4711]"

  static Targets list();

  ProcessGuard guard_;
  Targets seen_;
  Targets owned_;
};

}  // namespace sluice::dpdk
