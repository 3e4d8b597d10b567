#include "tests/unit/driver/model_nic.hpp"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <fmt/ranges.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_timer.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstdarg>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/ip/checksum.hpp"
#include "base/time.hpp"

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

using namespace sluice;

enum class Phase : uint8_t { kWorking, kWantsReset, kResetting, kRecovering, kGone };

struct Flow {
  uint16_t vlan = 0;
  std::vector<std::byte> ip;
  uint16_t port = 0;
};

struct Inside {
  std::string name;
  std::atomic<Phase> phase = Phase::kWorking;
  std::atomic<bool> is_started = false;
  bool is_configured = false;
  bool is_isolated = false;
  bool is_hooked = false;
  uint32_t mtu = 0;
  uint16_t port = 0;
  rte_timer watchdog{};
  std::mutex mutex;
  std::map<rte_eth_event_type, std::pair<rte_eth_dev_cb_fn, void*>> callbacks;
  std::map<void*, Flow> flows;
} inside;

void raise_event(rte_eth_event_type event) {
  const std::lock_guard lock(inside.mutex);
  if (const auto found = inside.callbacks.find(event); found != inside.callbacks.end())
    found->second.first(inside.port, event, found->second.second, nullptr);
}

void on_control_call() {
  if (inside.phase != Phase::kWorking && inside.phase != Phase::kWantsReset) model_nic().forbidden_calls++;
}

bool passes_frames() {
  if (inside.phase == Phase::kResetting || !inside.is_started) model_nic().forbidden_calls++;
  return inside.phase == Phase::kWorking && model_nic().has_link && !model_nic().has_hung;
}

// Only plain IPv4 is let in.
bool has_flow_for(const rte_mbuf* frame) {
  const auto* bytes = rte_pktmbuf_mtod(frame, const std::byte*);
  const std::lock_guard lock(inside.mutex);
  return net::load_be16(bytes + 12) == RTE_ETHER_TYPE_IPV4 &&
         std::ranges::any_of(inside.flows, [&](const auto& each) {
           const Flow& flow = each.second;
           return flow.vlan == 0 && std::ranges::equal(flow.ip, Bytes(bytes + 30, 4)) &&
                  flow.port == net::load_be16(bytes + 36);
         });
}

Bytes field(const void* header, size_t at, size_t size) {
  return {static_cast<const std::byte*>(header) + at, size};
}

bool matches_whole(const rte_flow_item& item, rte_flow_item_type type, size_t at, size_t size) {
  return item.type == type &&
         std::ranges::count(field(item.mask, at, size), std::byte{0xff}) == static_cast<ptrdiff_t>(size);
}

// mlx4_flow_merge_eth() wants a whole MAC address before anything else is matched, and mlx4 matches a VLAN by
// its id alone.
std::optional<Flow> read_pattern(const rte_flow_item* item) {
  Flow flow;
  if (!matches_whole(*item++, RTE_FLOW_ITEM_TYPE_ETH, 0, 6)) return std::nullopt;
  if (item->type == RTE_FLOW_ITEM_TYPE_VLAN) {
    if (net::load_be16(field(item->mask, 0, 2).data()) != 0xfff) return std::nullopt;
    flow.vlan = net::load_be16(field(item++->spec, 0, 2).data());
  }
  Bytes ip;
  if (matches_whole(*item, RTE_FLOW_ITEM_TYPE_IPV4, 16, 4)) ip = field(item->spec, 16, 4);
  if (matches_whole(*item, RTE_FLOW_ITEM_TYPE_IPV6, 24, 16)) ip = field(item->spec, 24, 16);
  const rte_flow_item& udp = item[1];
  if (ip.empty() || !matches_whole(udp, RTE_FLOW_ITEM_TYPE_UDP, 2, 2) ||
      net::load_be16(field(udp.mask, 0, 2).data()) != 0 || item[2].type != RTE_FLOW_ITEM_TYPE_END)
    return std::nullopt;
  flow.ip.assign(ip.begin(), ip.end());
  flow.port = net::load_be16(field(udp.spec, 2, 2).data());
  return flow;
}

std::string text_of(const Flow& flow, const rte_flow_action& action) {
  std::array<char, INET6_ADDRSTRLEN> ip{};
  inet_ntop(flow.ip.size() == 4 ? AF_INET : AF_INET6, flow.ip.data(), ip.data(), ip.size());
  std::string match = fmt::format("vlan {} {} port {}", flow.vlan, ip.data(), flow.port);
  if (action.type == RTE_FLOW_ACTION_TYPE_QUEUE)
    return fmt::format("{} queue {}", match, static_cast<const rte_flow_action_queue*>(action.conf)->index);
  if (action.type != RTE_FLOW_ACTION_TYPE_RSS) return match;
  const auto& spread = *static_cast<const rte_flow_action_rss*>(action.conf);
  const uint64_t ports = flow.ip.size() == 4 ? RTE_ETH_RSS_NONFRAG_IPV4_UDP : RTE_ETH_RSS_NONFRAG_IPV6_UDP;
  return fmt::format("{} queues {}{}", match, fmt::join(std::span(spread.queue, spread.queue_num), ","),
                     spread.types == ports ? " by port" : "");
}

uint16_t on_receive(uint16_t, uint16_t, rte_mbuf** frames, uint16_t count, uint16_t, void*) {
  // ixgbe_set_vf_lpe() in Linux turns such a function's receiver off.
  const bool hears = passes_frames() && inside.mtu <= model_nic().parents_mtu;
  uint16_t kept = 0;
  for (rte_mbuf* frame : std::span(frames, count)) {
    if (hears && (!inside.is_isolated || has_flow_for(frame))) {
      frames[kept++] = frame;
    } else {
      rte_pktmbuf_free(frame);
    }
  }
  return kept;
}

uint16_t on_transmit(uint16_t, uint16_t, rte_mbuf**, uint16_t count, void*) {
  return passes_frames() ? count : 0;
}

int refuse(rte_flow_error* error) {
  *error = {.message = "not supported"};
  return -(rte_errno = ENOTSUP);
}

}  // namespace

ModelNic& sluice::model_nic() {
  static ModelNic nic;
  return nic;
}

void ModelNic::ask_for_reset() {
  inside.phase = Phase::kWantsReset;
  raise_event(RTE_ETH_EVENT_INTR_RESET);
}

void ModelNic::begin_recovery() {
  raise_event(RTE_ETH_EVENT_ERR_RECOVERING);
  std::this_thread::sleep_for(50ms);  // for a call that is under way
  inside.phase = Phase::kRecovering;
}

void ModelNic::end_recovery(bool worked) {
  if (worked) inside.phase = Phase::kWorking;
  raise_event(worked ? RTE_ETH_EVENT_RECOVERY_SUCCESS : RTE_ETH_EVENT_RECOVERY_FAILED);
}

void ModelNic::unplug() {
  raise_event(RTE_ETH_EVENT_INTR_RMV);
  std::this_thread::sleep_for(50ms);  // for a call that is under way
  inside.phase = Phase::kGone;
}

// NOLINTBEGIN(readability-identifier-naming): DPDK's names
#pragma GCC visibility push(default)

// The port gets another name than its device, as with mlx4.
int rte_dev_probe(const char* devargs) {
  if (!model_nic().probe_failure.empty()) {
    rte_log(RTE_LOG_ERR, RTE_LOGTYPE_USER1, "%s\n", model_nic().probe_failure.c_str());
    return -EIO;
  }
  inside.name = devargs;
  return REAL(rte_dev_probe)(fmt::format("net_af_packet9,iface=eth1,qpairs={}", model_nic().queues).c_str());
}

const char* rte_dev_name(const rte_device* device) {
  const char* real = REAL(rte_dev_name)(device);
  return std::string_view(real) == "net_af_packet9" ? inside.name.c_str() : real;
}

int rte_eth_dev_info_get(uint16_t port, rte_eth_dev_info* info) {
  const int result = REAL(rte_eth_dev_info_get)(port, info);
  info->driver_name = model_nic().driver.c_str();
  info->if_index = model_nic().shares_kernel_port ? if_nametoindex("eth1") : 0;
  info->max_rx_pktlen = 9728;
  info->max_mtu = 9702;
  return result;
}

int rte_eth_dev_configure(uint16_t port, uint16_t rx_queues, uint16_t tx_queues, const rte_eth_conf* conf) {
  inside.port = port;
  inside.mtu = conf->rxmode.mtu;
  inside.is_configured = true;
  // mlx5_dev_configure()
  if (model_nic().shares_kernel_port &&
      std::system(fmt::format("ip link set eth1 mtu {}", inside.mtu).c_str()) != 0)
    return -EINVAL;
  if (inside.is_hooked) return 0;
  rte_eth_conf plain = *conf;
  plain.rxmode.mtu = RTE_ETHER_MTU;
  return REAL(rte_eth_dev_configure)(port, rx_queues, tx_queues, &plain);
}

int rte_eth_dev_set_mtu(uint16_t /*port*/, uint16_t mtu) {
  return mtu <= model_nic().parents_mtu ? 0 : -EINVAL;
}

int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t size, unsigned node,
                           const rte_eth_rxconf* conf, rte_mempool* pool) {
  return inside.is_hooked ? 0 : REAL(rte_eth_rx_queue_setup)(port, queue, size, node, conf, pool);
}

int rte_eth_tx_queue_setup(uint16_t port, uint16_t queue, uint16_t size, unsigned node,
                           const rte_eth_txconf* conf) {
  return inside.is_hooked ? 0 : REAL(rte_eth_tx_queue_setup)(port, queue, size, node, conf);
}

int rte_eth_dev_start(uint16_t port) {
  if (!inside.is_configured) return -EINVAL;
  model_nic().took_kernels_traffic = model_nic().shares_kernel_port && !inside.is_isolated;
  inside.is_started = true;
  if (std::exchange(inside.is_hooked, true)) return 0;
  rte_eth_add_rx_callback(port, 0, on_receive, nullptr);
  rte_eth_add_tx_callback(port, 0, on_transmit, nullptr);
  if (model_nic().driver == "net_ena") {
    // As ena_start() does it.
    rte_timer_subsystem_init();
    rte_timer_init(&inside.watchdog);
    const rte_timer_cb_t check = [](rte_timer*, void*) {
      if (model_nic().has_hung.exchange(false)) model_nic().ask_for_reset();
    };
    rte_timer_reset(&inside.watchdog, rte_get_timer_hz() / 10, PERIODICAL, rte_lcore_id(), check, nullptr);
  }
  return REAL(rte_eth_dev_start)(port);
}

int rte_eth_dev_reset(uint16_t /*port*/) {
  inside.phase = Phase::kResetting;
  inside.is_started = inside.is_configured = false;
  std::this_thread::sleep_for(20ms);
  if (model_nic().failing_resets > 0) {
    model_nic().failing_resets--;
    return -EAGAIN;
  }
  model_nic().resets++;
  inside.phase = Phase::kWorking;
  return 0;
}

int rte_eth_link_get_nowait(uint16_t /*port*/, rte_eth_link* link) {
  on_control_call();
  *link = {};
  link->link_status = model_nic().has_link ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
  return 0;
}

int rte_eth_stats_get(uint16_t port, rte_eth_stats* stats) {
  on_control_call();
  return REAL(rte_eth_stats_get)(port, stats);
}

int rte_eth_dev_callback_register(uint16_t /*port*/, rte_eth_event_type event, rte_eth_dev_cb_fn callback,
                                  void* data) {
  const std::lock_guard lock(inside.mutex);
  inside.callbacks[event] = {callback, data};
  return 0;
}

int rte_eth_dev_callback_unregister(uint16_t /*port*/, rte_eth_event_type event,
                                    rte_eth_dev_cb_fn /*callback*/, void* /*data*/) {
  const std::lock_guard lock(inside.mutex);
  inside.callbacks.erase(event);
  return 0;
}

// mlx4_flow_isolate() and mlx5_flow_isolate()
int rte_flow_isolate(uint16_t /*port*/, int is_on, rte_flow_error* error) {
  if (!model_nic().can_isolate || inside.is_started) return refuse(error);
  inside.is_isolated = is_on != 0;
  return 0;
}

rte_flow* rte_flow_create(uint16_t /*port*/, const rte_flow_attr* attributes, const rte_flow_item* pattern,
                          const rte_flow_action* actions, rte_flow_error* error) {
  const std::optional<Flow> flow = read_pattern(pattern);
  if (!model_nic().can_steer || attributes->ingress == 0 || !flow) {
    refuse(error);
    return nullptr;
  }
  static std::array<std::byte, 1024> handles;
  static size_t next = 0;
  const std::lock_guard lock(inside.mutex);
  inside.flows[&handles.at(next)] = *flow;
  model_nic().last_flow = text_of(*flow, actions[0]);
  model_nic().flows++;
  return reinterpret_cast<rte_flow*>(&handles.at(next++));
}

int rte_flow_destroy(uint16_t /*port*/, rte_flow* flow, rte_flow_error* /*error*/) {
  const std::lock_guard lock(inside.mutex);
  model_nic().flows -= static_cast<int>(inside.flows.erase(flow));
  return 0;
}

int rte_eth_promiscuous_enable(uint16_t /*port*/) {
  model_nic().is_promiscuous = true;
  return 0;
}

int rte_eth_allmulticast_enable(uint16_t /*port*/) {
  model_nic().takes_all_groups = true;
  return 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
int ioctl(int descriptor, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (request != SIOCGIFVLAN || model_nic().kernels_vlan == 0)
    return REAL(ioctl)(descriptor, request, argument);
  static_cast<vlan_ioctl_args*>(argument)->u.VID = model_nic().kernels_vlan;
  return 0;
}

#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
