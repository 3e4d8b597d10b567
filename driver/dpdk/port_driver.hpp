#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "driver/dpdk/marking.hpp"
#include "driver/dpdk/port.hpp"
#include "driver/dpdk/udp_ports.hpp"
#include "driver/frame_driver.hpp"
#include "driver/options.hpp"

struct rte_mbuf;  // NOLINT(readability-identifier-naming): DPDK's name

namespace sluice::dpdk {

// The fast path of every DPDK driver. A subclass owns the port, which so closes before the pool goes.
class PortDriver : public FrameDriver {
 public:
  const DriverInfo& info() const final { return info_; }
  Burst receive() override;
  std::span<PacketBuffer> transmit(size_t count) override;
  void send_copy(Bytes frame) override;
  uint16_t reserve_port(std::optional<PortRange> ports) override { return udp_ports_.reserve(ports); }
  void release_port(uint16_t port) override { udp_ports_.release(port); }
  void collect_counters() override;

 protected:
  // Takes a first UDP port from `ports`, and puts it in the info.
  PortDriver(DriverInfo info, std::optional<PortRange> ports, Marking marking, std::shared_ptr<Pool> pool,
             Counters& counters);

  const Pool& pool() const { return *pool_; }

  // Frames arrive on every queue of each port, and leave by the first of the first.
  void use_port(Port& port);
  // Without a port nothing arrives, and only the latest frames are kept for sending.
  void leave_ports();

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

  struct Queue {
    Port* port;
    uint16_t index;
  };

  void use_pool_cache();
  void poll_queues();
  void finish(rte_mbuf* buffer, size_t length, TrafficClass own_class = {}) const;
  void flush_backlog();
  bool refill_loan();

  DriverInfo info_;
  std::shared_ptr<Pool> pool_;  // takes every buffer with it
  Counters& counters_;
  Marking marking_;
  Port* port_ = nullptr;  // the one that sends
  std::vector<Queue> queues_;
  size_t next_queue_ = 0;
  UdpPorts udp_ports_;
  void* caller_ = nullptr;  // the last thread

  uint16_t received_count_ = 0;
  std::array<rte_mbuf*, kBurst> received_buffers_{};
  std::array<PacketBuffer, kBurst> received_;

  size_t spent_ = kBurst;  // so many at the front of the loan have been sent, and not yet replaced
  std::array<rte_mbuf*, kBurst> lent_buffers_{};
  std::array<PacketBuffer, kBurst> loan_;
  std::vector<rte_mbuf*> backlog_;
};

}  // namespace sluice::dpdk
