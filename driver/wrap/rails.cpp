#include "driver/wrap/rails.hpp"

#include <algorithm>

#include "driver/host/fabric.hpp"

namespace sluice {
namespace {

// Packets that wait while a rail lends no buffer. Congestion control keeps them few, unless the rail is dead.
constexpr size_t kMostWaiting = 1024;

class Rail {
 public:
  Rail(std::unique_ptr<Queue> queue, uint32_t max_packet)
      : queue_(std::move(queue)),
        loan_(queue_->transmit(0)),
        max_packet_(max_packet),
        space_(std::make_unique_for_overwrite<std::byte[]>(kMostWaiting * max_packet)) {}

  Burst receive() {
    if (first_ != end_) flush();
    return queue_->receive();
  }

  // False if there is no room.
  bool add(const PacketBuffer& packet) {
    if (first_ == end_ && put_in_loan(packet)) return true;
    if (end_ - first_ == kMostWaiting) return false;
    const size_t slot = end_++ % kMostWaiting;
    copy(packet, waiting_[slot], &space_[slot * max_packet_]);
    return true;
  }

  void flush() {
    while (first_ != end_ && put_in_loan(waiting_[first_ % kMostWaiting])) first_++;
    if (first_ == end_) first_ = end_ = 0;
    if (filled_ > 0) loan_ = queue_->transmit(std::exchange(filled_, 0));
  }

 private:
  static void copy(const PacketBuffer& from, PacketBuffer& to, std::byte* place) {
    copy_bytes(place, from.bytes());
    to = from;
    to.data = place;
  }

  bool put_in_loan(const PacketBuffer& packet) {
    if (filled_ == loan_.size()) loan_ = queue_->transmit(std::exchange(filled_, 0));
    if (loan_.empty()) return false;
    PacketBuffer& lent = loan_[filled_++];
    copy(packet, lent, lent.data);
    return true;
  }

  std::unique_ptr<Queue> queue_;
  std::span<PacketBuffer> loan_;
  size_t filled_ = 0;
  uint32_t max_packet_;
  std::unique_ptr<std::byte[]> space_;
  std::vector<PacketBuffer> waiting_ = std::vector<PacketBuffer>(kMostWaiting);  // a ring
  size_t first_ = 0;
  size_t end_ = 0;
};

class RailsQueue final : public Queue {
 public:
  RailsQueue(std::vector<std::unique_ptr<Queue>> rails, uint32_t max_packet, Counters& counters)
      : counters_(counters), space_(std::make_unique_for_overwrite<std::byte[]>(kBatchedLoan * max_packet)) {
    for (auto& rail : rails) rails_.emplace_back(std::move(rail), max_packet);
    for (size_t i = 0; i < kBatchedLoan; i++) loan_[i].data = &space_[i * max_packet];
  }

  // The burst of the next rail that has one.
  Burst receive() override {
    for (size_t left = rails_.size(); left > 0; left--) {
      turn_ = (turn_ + 1) % rails_.size();
      const Burst burst = rails_[turn_].receive();
      drained_in_a_row_ = burst.drained ? drained_in_a_row_ + 1 : 0;
      if (!burst.packets.empty()) return {burst.packets, is_drained()};
    }
    return {.drained = is_drained()};
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    for (const PacketBuffer& packet : std::span(loan_).first(count)) {
      if (!rails_[packet.rail < rails_.size() ? packet.rail : 0].add(packet)) counters_.drop_tx++;
    }
    for (Rail& rail : rails_) rail.flush();
    return loan_;
  }

 private:
  bool is_drained() const { return drained_in_a_row_ >= rails_.size(); }

  Counters& counters_;
  std::vector<Rail> rails_;
  std::unique_ptr<std::byte[]> space_;
  std::array<PacketBuffer, kBatchedLoan> loan_;
  size_t turn_ = 0;
  size_t drained_in_a_row_ = 0;
};

class RailsDevice final : public Device {
 public:
  using OpenQueue = std::function<std::unique_ptr<Queue>(Device&, Counters&)>;

  RailsDevice(std::vector<std::unique_ptr<Device>> rails, DeviceInfo info, OpenQueue open_queue)
      : rails_(std::move(rails)), info_(std::move(info)), open_queue_(std::move(open_queue)) {}

  const DeviceInfo& info() const override { return info_; }

  std::vector<PeerError> take_peer_errors() override {
    std::vector<PeerError> errors;
    for (auto& rail : rails_) std::ranges::copy(rail->take_peer_errors(), std::back_inserter(errors));
    return errors;
  }
  void grow_buffers(uint32_t bytes) override {
    for (auto& rail : rails_) rail->grow_buffers(bytes);
  }
  void collect_counters(Counters& counters) override {
    for (auto& rail : rails_) rail->collect_counters(counters);
  }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override {
    std::vector<std::unique_ptr<Queue>> queues;
    queues.reserve(rails_.size());
    for (auto& rail : rails_) queues.push_back(open_queue_(*rail, counters));
    return join_queues(std::move(queues), info_.max_packet, counters);
  }

  std::vector<std::unique_ptr<Device>> rails_;
  DeviceInfo info_;
  OpenQueue open_queue_;
};

}  // namespace

DeviceInfo joined_info(std::span<const DeviceInfo> rails) {
  DeviceInfo all{.name = rails.front().name,
                 .local = rails.front().local,
                 .attachment = {.source_ports = kMaxSourcePorts}};
  for (const DeviceInfo& rail : rails) {
    if (rail.name != rails.front().name) all.name += "+" + rail.name.substr(rail.name.find(':') + 1);
    all.max_packet = std::max(all.max_packet, rail.max_packet);
    all.accepts_gso &= rail.accepts_gso;
    all.polls_by_system_call |= rail.polls_by_system_call;
    all.sends_by_system_call |= rail.sends_by_system_call;
    all.receive_buffer = std::min(all.receive_buffer, rail.receive_buffer);
    std::ranges::copy(rail.poll_descriptors, std::back_inserter(all.poll_descriptors));
    all.attachment.locators.emplace_back(rail.locator()).flags =
        is_other_numa_node(rail.numa_node) ? Locator::kFar : 0;
    all.attachment.source_ports = std::min(all.attachment.source_ports, rail.attachment.source_ports);
  }
  return all;
}

std::unique_ptr<Device> join_devices(std::vector<std::unique_ptr<Device>> rails,
                                     std::span<const DeviceInfo> infos,
                                     RailsDevice::OpenQueue open_datagram_queue) {
  return std::make_unique<RailsDevice>(std::move(rails), joined_info(infos), std::move(open_datagram_queue));
}

std::unique_ptr<Queue> join_queues(std::vector<std::unique_ptr<Queue>> rails, uint32_t max_packet,
                                   Counters& counters) {
  return std::make_unique<RailsQueue>(std::move(rails), max_packet, counters);
}

}  // namespace sluice
