#include "driver/dpdk/pci/bifurcation.hpp"

#include <rte_ethdev.h>
#include <rte_flow.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::dpdk {
namespace {

std::string cause_of(const rte_flow_error& error) {
  return error.message != nullptr ? in_quotes(error.message) : error_text(rte_errno);
}

// An item of a pattern. Its headers have other types in each release of DPDK, so they are filled as bytes.
template <class Item>
struct Match {
  template <class Field>
  Match& with(size_t offset, const Field& value, const Field& bits) {
    store(reinterpret_cast<std::byte*>(&spec) + offset, value);
    store(reinterpret_cast<std::byte*>(&mask) + offset, bits);
    return *this;
  }
  Match& with(size_t offset, Bytes value) {
    for (const std::byte each : value) with(offset++, each, std::byte{0xff});
    return *this;
  }
  rte_flow_item item(rte_flow_item_type type) const { return {type, &spec, nullptr, &mask}; }

  Item spec{};
  Item mask{};
};

}  // namespace

// A driver gives no interface if that is in another network namespace.
bool Bifurcation::is_needed(const Port& port) {
  return port.kernel_interface() != 0 || port.driver().find("mlx") != std::string_view::npos;
}

Bifurcation::Bifurcation(const std::string& device, const Port& port, const PortAddress& address,
                         uint16_t queues)
    : device_(device), port_(port.id()), queues_(queues) {
  const std::vector<Interface> all = list_interfaces();
  const auto own = std::ranges::find(all, port.kernel_interface(), &Interface::index);
  if (own == all.end()) {
    throw Error(
        "{} shares its port with an interface that is not in this network namespace; run Sluice where that "
        "is",
        device);
  }
  const auto holder = std::ranges::find(all, address.subnet.ip, &Interface::ip);
  if (holder == all.end() || holder->mac != port.mac()) {
    throw Error(
        "{} shares its port with the kernel's {}, which lacks the address {}; give an address of {} or of "
        "its bond or VLAN",
        device, own->name, to_string(address.subnet.ip), own->name);
  }
  if (!holder->up) throw Error("the interface {0} is down; run \"ip link set {0} up\"", holder->name);
  interface_ = *holder;
  port_mtu_ = own->mtu;
  vlan_ = vlan_of(interface_.name);
  if (vlan_ != address.vlan) {
    throw Error("{} has {} on {}; {} in {}", interface_.name, to_string(interface_.ip),
                vlan_ == 0 ? "no VLAN" : fmt::format("VLAN {}", vlan_),
                vlan_ == 0 ? "leave out vlan=" : fmt::format("write vlan={}", vlan_), kPortsConf);
  }
  if (address.mtu > interface_.mtu) {
    throw Error("{0} has the kernel's MTU, {1}; run \"ip link set {2} mtu {3}\", or lower mtu= in {4}",
                device, interface_.mtu, interface_.name, address.mtu, kPortsConf);
  }
  const auto lock = lock_control_path();
  rte_flow_error error{};
  if (rte_flow_isolate(port_, 1, &error) != 0) {
    throw Error("{} would take all traffic from {}, as it cannot be isolated: {}; use --driver xdp:{}",
                device, own->name, cause_of(error), interface_.name);
  }
  // On a virtual function, a start would clear these in the kernel. An isolated port only takes note of them.
  if (own->is_promiscuous) rte_eth_promiscuous_enable(port_);
  if (own->takes_all_groups) rte_eth_allmulticast_enable(port_);
}

void Bifurcation::listen_on(uint16_t udp_port) {
  // mlx4 matches nothing further unless it is given a MAC address.
  Match<rte_flow_item_eth> ethernet;
  ethernet.with(0, bytes_of(interface_.mac));
  Match<rte_flow_item_vlan> vlan;
  vlan.with<uint16_t>(0, htons(vlan_), htons(0xfff));
  Match<rte_flow_item_ipv4> ipv4;
  Match<rte_flow_item_ipv6> ipv6;
  Match<rte_flow_item_udp> udp;
  udp.with<uint16_t>(offsetof(rte_udp_hdr, dst_port), htons(udp_port), 0xffff);

  std::vector<rte_flow_item> pattern{ethernet.item(RTE_FLOW_ITEM_TYPE_ETH)};
  if (vlan_ != 0) pattern.push_back(vlan.item(RTE_FLOW_ITEM_TYPE_VLAN));
  const Bytes ip = interface_.ip.on_wire();
  pattern.push_back(interface_.ip.is_ipv6()
                        ? ipv6.with(offsetof(rte_ipv6_hdr, dst_addr), ip).item(RTE_FLOW_ITEM_TYPE_IPV6)
                        : ipv4.with(offsetof(rte_ipv4_hdr, dst_addr), ip).item(RTE_FLOW_ITEM_TYPE_IPV4));
  pattern.insert(pattern.end(), {udp.item(RTE_FLOW_ITEM_TYPE_UDP), {RTE_FLOW_ITEM_TYPE_END}});

  std::vector<uint16_t> indexes(queues_);
  std::iota(indexes.begin(), indexes.end(), 0);
  const rte_flow_action_queue first{};
  const rte_flow_action_rss spread{
      .types = interface_.ip.is_ipv6() ? RTE_ETH_RSS_NONFRAG_IPV6_UDP : RTE_ETH_RSS_NONFRAG_IPV4_UDP,
      .queue_num = queues_,
      .queue = indexes.data()};
  const std::array<rte_flow_action, 2> actions{queues_ == 1
                                                   ? rte_flow_action{RTE_FLOW_ACTION_TYPE_QUEUE, &first}
                                                   : rte_flow_action{RTE_FLOW_ACTION_TYPE_RSS, &spread},
                                               {RTE_FLOW_ACTION_TYPE_END}};
  rte_flow_attr attributes{};
  attributes.ingress = 1;

  const auto lock = lock_control_path();
  rte_flow_error error{};
  rte_flow* flow = rte_flow_create(port_, &attributes, pattern.data(), actions.data(), &error);
  if (flow == nullptr) {
    throw Error(
        "{} cannot steer a UDP port to Sluice: {}; on mlx4 use IPv4, a power of two of cores and the module "
        "option "
        "log_num_mgm_entry_size=-1, or else use --driver xdp:{}",
        device_, cause_of(error), interface_.name);
  }
  flows_[udp_port] = flow;
}

void Bifurcation::stop_listening_on(uint16_t udp_port) {
  const auto lock = lock_control_path();
  rte_flow_error error{};
  if (const auto flow = flows_.extract(udp_port)) rte_flow_destroy(port_, flow.mapped(), &error);
}

}  // namespace sluice::dpdk
