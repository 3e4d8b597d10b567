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

Pool::Pool(uint32_t count, uint32_t room, int node) {
  const auto lock = begin_step();
  pool_ = rte_pktmbuf_pool_create_by_ops(unique_name("sluice").c_str(), count, kPoolCache, 0,
                                         room + RTE_PKTMBUF_HEADROOM, node, "ring_sp_sc");
  if (pool_ == nullptr) {
    throw Error(
        "DPDK has no memory for {} packet buffers: {}; open fewer endpoints, or reserve more hugepages with "
        "\"echo 512 >/sys/devices/system/node/node{}/hugepages/hugepages-2048kB/nr_hugepages\"",
        count, take_failure(rte_errno), std::max(node, 0));
  }
}

std::unique_ptr<Pool> Pool::of_pages(uint32_t count) {
  const auto lock = begin_step();
  constexpr unsigned kFlags =
      RTE_MEMPOOL_F_NO_SPREAD | RTE_MEMPOOL_F_NO_IOVA_CONTIG | RTE_MEMPOOL_F_SP_PUT | RTE_MEMPOOL_F_SC_GET;
  // The pool puts a cache line of its own before each buffer.
  std::unique_ptr<Pool> pool(new Pool(
      rte_mempool_create_empty(unique_name("sluice").c_str(), count, kPage - RTE_CACHE_LINE_SIZE, kPoolCache,
                               sizeof(rte_pktmbuf_pool_private), SOCKET_ID_ANY, kFlags)));
  if (pool->get() == nullptr || rte_mempool_populate_anon(pool->get()) <= 0) {
    throw Error("no memory for {} packet buffers: {}", count, take_failure(rte_errno));
  }
  rte_pktmbuf_pool_init(pool->get(), nullptr);
  rte_mempool_obj_iter(pool->get(), rte_pktmbuf_init, nullptr);
  return pool;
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

Port::Settings Port::configure(Settings wanted) {
  const auto lock = begin_step();
  rte_eth_dev_info device{};
  check(rte_eth_dev_info_get(id_, &device));
  rte_eth_conf conf{};
  conf.rxmode.mtu = std::min<uint32_t>({wanted.mtu, device.max_mtu, device.max_rx_pktlen - kEthernetHeader});
  // A virtual function gets only the VLANs that it has asked for.
  if (wanted.vlan != 0) conf.rxmode.offloads = device.rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
  if (wanted.udp_checksums) conf.txmode.offloads = device.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
  queues_ = wanted.queues;
  vlan_to_admit_ = conf.rxmode.offloads != 0 ? wanted.vlan : 0;
  int result = rte_eth_dev_configure(id_, queues_, queues_, &conf);
  // Some devices find out only now that they cannot take jumbo frames.
  if (result < 0 && conf.rxmode.mtu > kStandardMtu) {
    conf.rxmode.mtu = kStandardMtu;
    take_failure(0);
    result = rte_eth_dev_configure(id_, queues_, queues_, &conf);
  }
  check(result);
  return {conf.rxmode.mtu, queues_, wanted.vlan, conf.txmode.offloads != 0};
}

void Port::set_up_queue(uint16_t queue, const Pool& pool) {
  const auto lock = begin_step();
  uint16_t rx_descriptors = kDescriptors;
  uint16_t tx_descriptors = kDescriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &rx_descriptors, &tx_descriptors));
  check(rte_eth_rx_queue_setup(id_, queue, rx_descriptors, numa_node(), nullptr, pool.get()));
  check(rte_eth_tx_queue_setup(id_, queue, tx_descriptors, numa_node(), nullptr));
}

void Port::start() {
  const auto lock = begin_step();
  check(rte_eth_dev_start(id_));
  if (vlan_to_admit_ != 0) check(rte_eth_dev_vlan_filter(id_, vlan_to_admit_, 1));
}

// Not every device has a filter for groups, and a virtual one passes them all anyway.
void Port::listen_to(const MacAddress& group) {
  const auto lock = begin_step();
  std::array groups = {std::bit_cast<rte_ether_addr>(group), rte_ether_addr{{0x33, 0x33, 0, 0, 0, 1}}};
  if (rte_eth_dev_set_mc_addr_list(id_, groups.data(), groups.size()) != 0) rte_eth_allmulticast_enable(id_);
}

uint32_t Port::megabits() const {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(id_, &link) == 0 && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN
             ? link.link_speed
             : 0;
}

bool Port::has_true_speed() const {
  constexpr std::array<std::string_view, 6> kPhysical = {"mlx5_pci", "net_mlx4",  "net_ice",
                                                         "net_i40e", "net_ixgbe", "net_bnxt"};
  rte_eth_dev_info device{};
  return rte_eth_dev_info_get(id_, &device) == 0 && std::ranges::count(kPhysical, device.driver_name) > 0;
}

int Port::numa_node() const { return rte_eth_dev_socket_id(id_); }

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
