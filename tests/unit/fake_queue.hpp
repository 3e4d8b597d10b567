#pragma once

#include <utility>
#include <vector>

#include "driver/ethernet.hpp"

namespace sluice {

using Buffer = std::vector<std::byte>;

inline Buffer copy_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

// A queue whose wire is two lists.
class FakeQueue final : public EthernetQueue {
 public:
  explicit FakeQueue(size_t max_packet) : space_(4, Buffer(max_packet)) {}

  Burst receive() override {
    received_ = std::exchange(arriving, {});
    packets_.clear();
    for (Buffer& each : received_)
      packets_.push_back({each.data(), static_cast<uint32_t>(each.size()), 0, source});
    return {packets_};
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    for (size_t i = 0; i < count; ++i) send_copy(loan_[i].bytes());
    loan_.clear();
    for (Buffer& each : space_) loan_.push_back({.data = each.data()});
    return loan_;
  }

  void send_copy(Bytes frame) override { sent.push_back(copy_of(frame)); }

  std::vector<Buffer> arriving;
  SocketAddress source;
  std::vector<Buffer> sent;

 private:
  std::vector<Buffer> space_;
  std::vector<PacketBuffer> loan_;
  std::vector<Buffer> received_;
  std::vector<PacketBuffer> packets_;
};

}  // namespace sluice
