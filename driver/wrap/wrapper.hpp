#pragma once

#include <memory>
#include <utility>

#include "driver/frame_driver.hpp"

namespace sluice {

// Passes every call on to a driver of either layer.
class Wrapper : public FrameDriver {
 public:
  explicit Wrapper(std::unique_ptr<Driver> inner) : inner_(std::move(inner)) {}

  const DriverInfo& info() const override { return inner_->info(); }
  Burst receive() override { return inner_->receive(); }
  std::span<PacketBuffer> transmit(size_t count) override { return inner_->transmit(count); }
  void send_copy(Bytes frame) override { frames().send_copy(frame); }
  uint16_t reserve_port(std::optional<PortRange> ports) override { return frames().reserve_port(ports); }
  void release_port(uint16_t port) override { frames().release_port(port); }
  std::vector<PeerError> take_peer_errors() override { return inner_->take_peer_errors(); }
  void collect_counters() override { inner_->collect_counters(); }

 private:
  FrameDriver& frames() { return dynamic_cast<FrameDriver&>(*inner_); }

  std::unique_ptr<Driver> inner_;
};

}  // namespace sluice
