#include "driver/dpdk/port.hpp"

#include <rte_dev.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.hpp"

namespace sluice::dpdk {
namespace {

constexpr unsigned kPoolCache = 256;
constexpr uint16_t kDescriptors = 1024;

void check(int result) {
  if (result < 0) throw Error("{}", take_failure(-result));
}

// Keeps what an earlier step has logged out of the next message.
std::unique_lock<std::recursive_mutex> begin_step() {
  auto lock = lock_control_path();
  take_failure(0);
  return lock;
}

}  // namespace

Pool::Pool(uint32_t count, uint32_t room) {
  const auto lock = begin_step();
  pool_ = rte_pktmbuf_pool_create_by_ops(unique_name("sluice").c_str(), count, kPoolCache, 0,
                                         room + RTE_PKTMBUF_HEADROOM, SOCKET_ID_ANY, "ring_sp_sc");
  if (pool_ == nullptr) {
    throw Error(
        "DPDK has no memory for {} packet buffers: {}; open fewer endpoints, or reserve more hugepages",
        count, take_failure(rte_errno));
  }
}

Pool::~Pool() {
  if (guard_.in_forked_child()) return;
  const auto lock = lock_control_path();
  rte_mempool_free(pool_);
}

Port::Port(const std::string& name, const std::string& arguments) {
  const auto lock = begin_step();
  check(rte_dev_probe((name + arguments).c_str()));
  if (rte_eth_dev_get_port_by_name(name.c_str(), &id_) != 0) throw Error("it is not an Ethernet device");
  rte_eth_dev_info device{};
  check(rte_eth_dev_info_get(id_, &device));
  device_ = device.device;
}

Port::~Port() {
  if (guard_.in_forked_child()) return;
  const auto lock = lock_control_path();
  close();
}

void Port::close() {
  if (device_ == nullptr) return;
  rte_eth_dev_stop(id_);
  rte_eth_dev_close(id_);
  rte_dev_remove(std::exchange(device_, nullptr));
}

uint32_t Port::configure(uint32_t wanted) {
  const auto lock = begin_step();
  rte_eth_dev_info device{};
  check(rte_eth_dev_info_get(id_, &device));
  rte_eth_conf settings{};
  settings.rxmode.mtu = std::min<uint32_t>({wanted, device.max_mtu, device.max_rx_pktlen - kEthernetHeader});
  // Some devices find out only now that they cannot take jumbo frames.
  if (settings.rxmode.mtu > kStandardMtu) {
    if (rte_eth_dev_configure(id_, 1, 1, &settings) == 0) return settings.rxmode.mtu;
    settings.rxmode.mtu = kStandardMtu;
    take_failure(0);
  }
  check(rte_eth_dev_configure(id_, 1, 1, &settings));
  return settings.rxmode.mtu;
}

void Port::start(const Pool& pool) {
  const auto lock = begin_step();
  uint16_t rx_descriptors = kDescriptors;
  uint16_t tx_descriptors = kDescriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &rx_descriptors, &tx_descriptors));
  check(rte_eth_rx_queue_setup(id_, 0, rx_descriptors, SOCKET_ID_ANY, nullptr, pool.get()));
  check(rte_eth_tx_queue_setup(id_, 0, tx_descriptors, SOCKET_ID_ANY, nullptr));
  check(rte_eth_dev_start(id_));
}

MacAddress Port::mac() const {
  rte_ether_addr address{};
  rte_eth_macaddr_get(id_, &address);
  return std::to_array(address.addr_bytes);
}

bool Port::link_up() const {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

void Port::collect_counters(Counters& counters) {
  rte_eth_stats stats{};
  if (rte_eth_stats_get(id_, &stats) != 0) return;
  const uint64_t overflows = stats.imissed + stats.rx_nombuf;
  counters.drop_rx_overflow += overflows - std::exchange(counted_overflows_, overflows);
  counters.drop_tx += stats.oerrors - std::exchange(counted_tx_errors_, stats.oerrors);
}

std::string unique_name(const std::string& name) {
  static std::atomic<unsigned> next = 0;
  return fmt::format("{}_{}", name, next++);
}

}  // namespace sluice::dpdk
