#pragma once

#include <memory>

#include "base/time.hpp"
#include "driver/driver.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::replay {

// DPDK's pcap PMD reads only Ethernet, from a file of one link type. So it reads from a pipe, into which each
// IP packet is put as the capture's reader has unwrapped it.
class Feed {
 public:
  // Throws Error.
  Feed();

  // A port of Layer::kEthernet at this address. The feed must outlive it. What it sends goes nowhere.
  std::unique_ptr<Driver> plug_in(SocketAddress local);

  // False if the packet is too long for DPDK. Otherwise one of the ports must now receive, once.
  bool put(Time time, Bytes ip_packet);

 private:
  void write(Bytes first, Bytes second = {}, Bytes third = {});

  Descriptor pipe_;
  std::unique_ptr<Driver> pmd_;
};

}  // namespace sluice::replay
