#pragma once

#include <memory>
#include <utility>

#include "driver/ethernet.hpp"

namespace sluice {

// Passes every call on to a queue of either layer.
class Wrapper : public EthernetQueue {
 public:
  explicit Wrapper(std::unique_ptr<Queue> inner) : inner_(std::move(inner)) {}

  Burst receive() override { return inner_->receive(); }
  std::span<PacketBuffer> transmit(size_t count) override { return inner_->transmit(count); }
  void send_copy(Bytes frame) override { dynamic_cast<EthernetQueue&>(*inner_).send_copy(frame); }
  void set_announcement(Bytes frame) override {
    dynamic_cast<EthernetQueue&>(*inner_).set_announcement(frame);
  }

 private:
  std::unique_ptr<Queue> inner_;
};

}  // namespace sluice
