#pragma once

#include <array>
#include <vector>

#include "base/line_meter.hpp"
#include "driver/dpdk/marking.hpp"
#include "driver/dpdk/port.hpp"
#include "driver/ethernet.hpp"

struct rte_mbuf;  // NOLINT(readability-identifier-naming): DPDK's name

namespace sluice::dpdk {

// The fast path of every DPDK driver. The buffers that it holds at the end go with its pool.
class PortQueue : public EthernetQueue {
 public:
  Burst receive() override;
  std::span<PacketBuffer> transmit(size_t count) override;
  void send_copy(Bytes frame) override;

 protected:
  // No other queue may use the pool.
  PortQueue(const DeviceInfo& device, const Pool& pool, Marking marking, Counters& counters);

  void use_port(const Port& port, uint16_t index = 0);
  void meter_line(uint32_t megabits) { line_ = LineMeter(megabits); }
  // Without a port nothing arrives, and only the latest frames are kept for sending.
  void leave_port() { port_ = nullptr; }
  // As transmit(), but it drops the frames, and touches neither port nor pool.
  std::span<PacketBuffer> discard(size_t count);

  // Of the first `count` frames of the loan, keeps back those that `takes` is true for. Returns how many are
  // left to transmit.
  template <class Takes>
  size_t withhold(size_t count, Takes takes) {
    size_t kept = 0;
    for (size_t i = 0; i < count; ++i) {
      if (takes(loan_[i].bytes())) continue;
      std::swap(loan_[kept], loan_[i]);
      std::swap(lent_buffers_[kept++], lent_buffers_[i]);
    }
    return kept;
  }

 private:
  static constexpr uint16_t kBurst = 32;
  static constexpr size_t kMaxBacklog = 512;

  void finish(rte_mbuf* buffer, size_t length, TrafficClass own_class = {}) const;
  void flush_backlog();
  bool refill_loan();
  bool is_line_full(size_t sent);

  rte_mempool* pool_;
  uint32_t max_frame_;
  Counters& counters_;
  Marking marking_;
  LineMeter line_;
  const Port* port_ = nullptr;
  uint16_t index_ = 0;

  uint16_t received_count_ = 0;
  std::array<rte_mbuf*, kBurst> received_buffers_{};
  std::array<PacketBuffer, kBurst> received_;

  size_t spent_ = kBurst;  // so many at the front of the loan have been sent, and not yet replaced
  std::array<rte_mbuf*, kBurst> lent_buffers_{};
  std::array<PacketBuffer, kBurst> loan_;
  std::vector<rte_mbuf*> backlog_;
};

}  // namespace sluice::dpdk
