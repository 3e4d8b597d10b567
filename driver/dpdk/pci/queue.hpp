#pragma once

#include "driver/bypass/kernel_neighbours.hpp"
#include "driver/dpdk/pci/monitor.hpp"
#include "driver/dpdk/port_queue.hpp"

namespace sluice::dpdk {

// A queue of the dpdk: driver. While its monitor pauses it, it drops what it is given.
class DpdkQueue final : public PortQueue {
 public:
  DpdkQueue(const DeviceInfo& device, RunningPort& running, uint16_t index, Marking marking, Monitor& monitor,
            Counters& counters);
  ~DpdkQueue() override;

  Burst receive() override;
  std::span<PacketBuffer> transmit(size_t count) override;
  void send_copy(Bytes frame) override;
  void set_announcement(Bytes frame) override;

 private:
  bool is_running() {
    if (monitor_.epoch() != epoch_) [[unlikely]]
      follow_monitor();
    return is_running_;
  }
  void follow_monitor();

  Monitor& monitor_;
  Counters& counters_;
  uint32_t epoch_ = 0;
  bool is_running_ = false;
  bool announces_;
  bool taps_kernel_;
  MacAddress mac_;
  std::vector<std::byte> announcement_;
  std::optional<KernelNeighbours> neighbours_;  // where the kernel gets their replies
};

}  // namespace sluice::dpdk
