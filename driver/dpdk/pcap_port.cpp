#include "driver/dpdk/pcap_port.hpp"

#include <rte_ethdev.h>

#include "base/error.hpp"
#include "driver/dpdk/port.hpp"

namespace sluice::dpdk {
namespace {

// The most that one of DPDK's buffers holds, so that a datagram which GRO has merged stays in one piece.
constexpr uint32_t kRoom = UINT16_MAX - RTE_PKTMBUF_HEADROOM;
// The fewest that a pool's cache allows.
constexpr uint32_t kPcapBuffers = 511;

class PcapQueue final : public Queue {
 public:
  explicit PcapQueue(const Port& port) : port_(port) {}

  Burst receive() override {
    rte_pktmbuf_free(std::exchange(buffer_, nullptr));
    if (rte_eth_rx_burst(port_.id(), 0, &buffer_, 1) == 0) return {};
    frame_ = {.data = rte_pktmbuf_mtod(buffer_, std::byte*), .size = buffer_->data_len};
    return {std::span(&frame_, 1)};
  }

  std::span<PacketBuffer> transmit(size_t /*count*/) override { return {}; }

 private:
  const Port& port_;
  rte_mbuf* buffer_ = nullptr;
  PacketBuffer frame_;
};

// It only reads, and has no address, so it is not an EthernetDevice.
class PcapDevice final : public Device {
 public:
  explicit PcapDevice(const std::string& path)
      : pool_(kPcapBuffers, kRoom), port_(unique_name("net_pcap"), ",rx_pcap=" + path) {
    port_.configure({});
    port_.set_up_queue(0, pool_);
    port_.start();
  }

  const DeviceInfo& info() const override { return info_; }

 private:
  std::unique_ptr<Queue> make_queue(Counters& /*counters*/) override {
    return std::make_unique<PcapQueue>(port_);
  }

  DeviceInfo info_{.name = "dpdk:net_pcap", .layer = Layer::kEthernet, .max_packet = kRoom};
  Pool pool_;
  Port port_;
};

}  // namespace

std::unique_ptr<Device> open_pcap_port(const std::string& path) {
  start_eal(false);
  try {
    return std::make_unique<PcapDevice>(path);
  } catch (const Error& error) {
    throw Error("DPDK cannot start net_pcap: {}; install its driver (librte-net-pcap*)", error.what());
  }
}

}  // namespace sluice::dpdk
