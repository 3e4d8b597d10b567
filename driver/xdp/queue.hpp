#pragma once

#include <array>

#include "driver/bypass/kernel_neighbours.hpp"
#include "driver/ethernet.hpp"
#include "driver/xdp/socket.hpp"

namespace sluice::xdp {

// The fast path of xdp: some of the NIC's receive queues, and one to send on.
class XdpQueue final : public EthernetQueue {
 public:
  struct Parts {
    std::vector<Socket*> receivers;
    Socket* sender = nullptr;
    uint32_t interface = 0;
    bool is_bond = false;
    TrafficClass traffic_class;
  };

  XdpQueue(const DeviceInfo& device, Parts parts, Counters& counters);

  Burst receive() override;
  std::span<PacketBuffer> transmit(size_t count) override;
  void send_copy(Bytes frame) override;

 private:
  void send(MutableBytes frame, TrafficClass own_class) const;

  Parts parts_;
  MacAddress mac_;
  uint32_t max_frame_;
  Counters& counters_;
  KernelNeighbours neighbours_;

  size_t latest_ = 0;  // the receiver that has last had frames
  bool has_lent_ = false;
  std::array<PacketBuffer, kBurst> received_;
  size_t lent_ = 0;
  std::array<PacketBuffer, kBurst> loan_;
};

}  // namespace sluice::xdp
