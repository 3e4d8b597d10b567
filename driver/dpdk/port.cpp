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

// With a VLAN tag and the frame's CRC.
constexpr uint32_t kFrameOverhead = kEthernetHeader + 8;
// It takes jumbo frames only if its parent does. Otherwise it starts all the same, and receives nothing.
constexpr std::string_view kIxgbeFunction = "net_ixgbe_vf";
constexpr std::string_view kEna = "net_ena";

void check(int result) {
  if (result < 0) throw Error("{}", take_failure(-result));
}

rte_eth_dev_info info_of(uint16_t port) {
  rte_eth_dev_info device{};
  check(rte_eth_dev_info_get(port, &device));
  return device;
}

MacAddress mac_of(uint16_t port) {
  rte_ether_addr address{};
  rte_eth_macaddr_get(port, &address);
  return std::to_array(address.addr_bytes);
}

uint32_t largest_mtu(const rte_eth_dev_info& device) {
  return device.max_mtu < device.max_rx_pktlen
             ? device.max_mtu
             : std::min<uint32_t>(device.max_mtu, device.max_rx_pktlen - kFrameOverhead);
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

Pool::~Pool() {
  if (guard_.in_forked_child()) return;
  const auto lock = lock_control_path();
  rte_mempool_free(pool_);
}

// A port need not have its device's name: those of mlx4 and of a bonded mlx5 do not.
Port::Port(const std::string& name, const std::string& arguments, const MacAddress& preferred) {
  const auto lock = begin_step();
  check(rte_dev_probe((name + arguments).c_str()));
  uint16_t each = 0;
  RTE_ETH_FOREACH_DEV(each) {
    rte_eth_dev_info device{};
    if (rte_eth_dev_info_get(each, &device) != 0 || rte_dev_name(device.device) != name) continue;
    if (device_ != nullptr && mac_of(each) != preferred) continue;
    id_ = each;
    device_ = device.device;
    driver_ = device.driver_name;
  }
  if (device_ == nullptr) throw Error("it is not an Ethernet device");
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
  const rte_eth_dev_info device = info_of(id_);
  rte_eth_conf conf{};
  conf.intr_conf.rmv = (*device.dev_flags & RTE_ETH_DEV_INTR_RMV) != 0;
  conf.rxmode.mtu = wanted.mtu;
  if (!wanted.insists_on_mtu)
    conf.rxmode.mtu = std::min(wanted.mtu, driver_ == kIxgbeFunction ? kStandardMtu : largest_mtu(device));
  // A virtual function gets only the VLANs that it has asked for.
  if (wanted.vlan != 0) conf.rxmode.offloads = device.rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
  // ena offers them although it may have none for IPv6.
  if (wanted.udp_checksums && driver_ != kEna)
    conf.txmode.offloads = device.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
  if (const uint16_t most = std::min(device.max_rx_queues, device.max_tx_queues); wanted.queues > most)
    throw Error("{} cores need a queue each, and it has {}", wanted.queues, most);
  if (wanted.queues > 1) {
    conf.rx_adv_conf.rss_conf.rss_hf = device.flow_type_rss_offloads & RTE_ETH_RSS_UDP;
    if (conf.rx_adv_conf.rss_conf.rss_hf != 0) conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
  }
  vlan_to_admit_ = conf.rxmode.offloads != 0 ? wanted.vlan : 0;
  int result = rte_eth_dev_configure(id_, wanted.queues, wanted.queues, &conf);
  // Some devices find out only now that they cannot take jumbo frames.
  if (result < 0 && conf.rxmode.mtu > kStandardMtu && !wanted.insists_on_mtu) {
    conf.rxmode.mtu = kStandardMtu;
    take_failure(0);
    result = rte_eth_dev_configure(id_, wanted.queues, wanted.queues, &conf);
  }
  check(result);
  mtu_ = conf.rxmode.mtu;
  if (driver_ == kEna) check(rte_eth_dev_set_mtu(id_, mtu_));  // nothing else tells the device
  return {mtu_, wanted.queues, wanted.vlan, conf.txmode.offloads != 0, true};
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
  // ixgbe gives a positive number for that.
  if (vlan_to_admit_ != 0 && rte_eth_dev_vlan_filter(id_, vlan_to_admit_, 1) != 0)
    throw Error("it may not take VLAN {}", vlan_to_admit_);
  if (driver_ == kIxgbeFunction && mtu_ > kStandardMtu && rte_eth_dev_set_mtu(id_, mtu_) != 0)
    throw Error("its parent refuses an MTU of {}, so raise the parent's or lower mtu= in ports.conf", mtu_);
}

void Port::reset(const MacAddress& mac) {
  const auto lock = begin_step();
  check(rte_eth_dev_reset(id_));
  // A virtual function to which its parent has given no address makes up a new one.
  auto address = std::bit_cast<rte_ether_addr>(mac);
  if (mac_of(id_) != mac) check(rte_eth_dev_default_mac_addr_set(id_, &address));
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
  return std::ranges::count(kPhysical, driver_) > 0;
}

bool Port::shows_its_parents_tag() const { return driver_ == kIxgbeFunction; }

uint32_t Port::kernel_interface() const { return info_of(id_).if_index; }

int Port::numa_node() const { return rte_eth_dev_socket_id(id_); }

MacAddress Port::mac() const { return mac_of(id_); }

bool Port::link_up() const {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

void Port::collect_counters(Counters& counters) {
  rte_eth_stats stats{};
  if (rte_eth_stats_get(id_, &stats) != 0) return;
  // A reset starts them again from 0.
  const auto news = [](uint64_t total, uint64_t& counted) {
    const uint64_t before = std::exchange(counted, total);
    return total - (total < before ? 0 : before);
  };
  counters.drop_rx_overflow += news(stats.imissed + stats.rx_nombuf, counted_overflows_);
  counters.drop_tx += news(stats.oerrors, counted_tx_errors_);
}

std::string unique_name(const std::string& name) {
  static std::atomic<unsigned> next = 0;
  return fmt::format("{}_{}", name, next++);
}

}  // namespace sluice::dpdk
