#pragma once

#include <memory>

#include "base/time.hpp"
#include "driver/device.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::replay {

// DPDK's pcap PMD reads only Ethernet, from a file of one link type. So it reads from a pipe, into which each
// IP packet is put as the capture's reader has unwrapped it.
class PcapPipe {
 public:
  // Throws Error.
  PcapPipe();

  // The datagrams for this address. The pipe must outlive it. What it sends goes nowhere.
  std::unique_ptr<Queue> open_port(SocketAddress local, Counters& counters);

  // False if the packet is too long for DPDK. Otherwise one of the ports must now receive, once.
  bool put(Time time, Bytes ip_packet);

 private:
  void write(Bytes first, Bytes second = {}, Bytes third = {});

  Descriptor pipe_;
  Counters unused_;
  std::unique_ptr<Device> pmd_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace sluice::replay
