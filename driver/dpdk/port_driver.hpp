#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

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
  std::span<Packet> transmit(size_t count) override;
  void send_copy(Bytes frame) final;
  uint16_t reserve_port(std::optional<PortRange> ports) override { return udp_ports_.reserve(ports); }
  void release_port(uint16_t port) override { udp_ports_.release(port); }
  void collect_counters() final;

 protected:
  // Takes a first UDP port from `ports`, and puts it in the info.
  PortDriver(DriverInfo info, std::optional<PortRange> ports, std::unique_ptr<Pool> pool, Counters& counters);

  const Pool& pool() const { return *pool_; }

  // Without a port nothing arrives, and only the latest frames are kept for sending.
  void use_port(Port* port) { port_ = port; }

 private:
  static constexpr uint16_t kBurst = 32;
  static constexpr size_t kMaxBacklog = 512;

  void flush_backlog();
  bool refill_loan();

  DriverInfo info_;
  std::unique_ptr<Pool> pool_;  // takes every buffer with it
  Counters& counters_;
  Port* port_ = nullptr;
  UdpPorts udp_ports_;

  uint16_t received_count_ = 0;
  std::array<rte_mbuf*, kBurst> received_buffers_{};
  std::array<Packet, kBurst> received_;

  size_t spent_ = kBurst;  // so many at the front of the loan have been sent, and not yet replaced
  std::array<rte_mbuf*, kBurst> lent_buffers_{};
  std::array<Packet, kBurst> loan_;
  std::vector<rte_mbuf*> backlog_;
};

}  // namespace sluice::dpdk
