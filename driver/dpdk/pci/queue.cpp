#include "driver/dpdk/pci/queue.hpp"

namespace sluice::dpdk {

DpdkQueue::DpdkQueue(const DeviceInfo& device, RunningPort& running, uint16_t index, Marking marking,
                     Monitor& monitor, Counters& counters)
    : PortQueue(device, running.pool(index), marking, counters),
      monitor_(monitor),
      counters_(counters),
      announces_(index == 0 && running.bifurcation() == nullptr),
      taps_kernel_(running.taps_kernel()),
      mac_(device.mac) {
  use_port(running.port(), index);
  if (running.port().has_true_speed()) meter_line(device.megabits);
  if (const Bifurcation* kernel = running.bifurcation())
    neighbours_.emplace(kernel->interface().index, device.local.ip);
}

DpdkQueue::~DpdkQueue() {
  if (is_running_) monitor_.leave();
}

void DpdkQueue::follow_monitor() {
  if (is_running_) monitor_.leave();
  epoch_ = monitor_.epoch();
  is_running_ = monitor_.join(epoch_);
  if (is_running_ && !announcement_.empty()) PortQueue::send_copy(announcement_);
}

void DpdkQueue::set_announcement(Bytes frame) {
  if (!announces_) return;
  announcement_.assign(frame.begin(), frame.end());
  follow_monitor();
}

Burst DpdkQueue::receive() {
  if (!is_running()) return {};
  if (neighbours_ && neighbours_->has_pending()) [[unlikely]] {
    if (const auto replies = neighbours_->replies(); !replies.empty()) return {replies, false};
  }
  Burst burst = PortQueue::receive();
  if (taps_kernel_) {
    // A tap also sees what leaves the interface.
    const auto outgoing = std::ranges::remove_if(burst.packets, [&](const PacketBuffer& frame) {
      return frame.size >= kEthernetHeader && load<MacAddress>(frame.data + sizeof(MacAddress)) == mac_;
    });
    burst.packets = burst.packets.first(burst.packets.size() - outgoing.size());
  }
  return burst;
}

std::span<PacketBuffer> DpdkQueue::transmit(size_t count) {
  if (!is_running()) return discard(count);
  if (neighbours_) count = withhold(count, [&](Bytes frame) { return neighbours_->take_request(frame); });
  return PortQueue::transmit(count);
}

void DpdkQueue::send_copy(Bytes frame) {
  if (!is_running()) {
    ++counters_.drop_tx;
  } else if (!neighbours_ || !neighbours_->take_request(frame)) {
    PortQueue::send_copy(frame);
  }
}

}  // namespace sluice::dpdk
