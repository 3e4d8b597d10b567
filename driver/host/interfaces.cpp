#include "driver/host/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
// After net/if.h, so that it adds only what the C library leaves out.
#include <linux/if.h>
#include <linux/if_addr.h>
#include <linux/if_bonding.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "base/ip/socket_address.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/syntax.hpp"

namespace sluice {
namespace {

// Calls `take` with the columns of each line of a table in /proc.
template <class Take>
void read_table(const std::string& name, size_t least_columns, Take take) {
  std::ifstream table("/proc/thread-self/net/" + name);
  for (std::string line; std::getline(table, line);) {
    if (const auto columns = syntax::split(line, "\t "); columns.size() >= least_columns) take(columns);
  }
}

uint32_t from_hex(std::string_view digits) {
  uint32_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  return number;
}

// An interface that has one of each version gets IPv4's.
std::map<std::string, uint32_t> default_route_metrics() {
  std::map<std::string, uint32_t> metrics;
  read_table("route", 8, [&](const auto& columns) {
    enum Column { kName = 0, kDestination = 1, kMetric = 6, kMask = 7 };
    if (columns[kDestination] == "00000000" && columns[kMask] == "00000000")
      metrics.emplace(columns[kName], syntax::number<uint32_t>(columns[kMetric]).value_or(UINT32_MAX));
  });
  read_table("ipv6_route", 10, [&](const auto& columns) {
    enum Column { kPrefixLength = 1, kMetric = 5, kName = 9 };
    // That on loopback only refuses.
    if (columns[kPrefixLength] == "00" && columns[kName] != "lo")
      metrics.emplace(columns[kName], from_hex(columns[kMetric]));
  });
  return metrics;
}

// A temporary address would run out before a long job does.
std::set<IpAddress> passing_ipv6_addresses() {
  std::set<IpAddress> passing;
  read_table("if_inet6", 6, [&](const auto& columns) {
    enum Column { kAddress = 0, kFlags = 4 };
    if ((from_hex(columns[kFlags]) & (IFA_F_TEMPORARY | IFA_F_DADFAILED)) == 0) return;
    std::array<uint32_t, 4> words{};
    for (size_t i = 0; i < words.size(); i++) words[i] = htonl(from_hex(columns[kAddress].substr(8 * i, 8)));
    passing.insert(std::bit_cast<IpAddress>(words));
  });
  return passing;
}

ifreq request_for(const std::string& interface) {
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

// Unset for an address of another family.
IpAddress ip_of(const sockaddr* address) {
  if (address == nullptr) return {};
  if (address->sa_family == AF_INET)
    return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
  if (address->sa_family != AF_INET6) return {};
  return std::bit_cast<IpAddress>(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

uint8_t prefix_length_of(IpAddress mask) {
  int bits = 0;
  for (const std::byte each : mask.on_wire()) bits += std::popcount(std::to_integer<uint8_t>(each));
  return static_cast<uint8_t>(bits);
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

// VPNs and overlays run on some other link, whatever speed and MTU they claim. Some pose as Ethernet.
bool is_tunnel(std::string_view name, uint16_t link_type) {
  return (link_type != ARPHRD_ETHER && link_type != ARPHRD_INFINIBAND && link_type != ARPHRD_LOOPBACK) ||
         starts_with_any(name, {"tap", "vpn", "zt", "vxlan", "genev", "cilium_", "weave", "ovn-"}) ||
         is_container_bridge(name);
}

// Without its address.
Interface link_of(const ifaddrs& entry, const Descriptor& any_socket) {
  const auto ask = [&](unsigned long command) {
    ifreq request = request_for(entry.ifa_name);
    return ioctl(any_socket.get(), command, &request) == 0 ? request : ifreq{};
  };
  const sockaddr hardware = ask(SIOCGIFHWADDR).ifr_hwaddr;
  return {.name = entry.ifa_name,
          .mtu = static_cast<uint32_t>(ask(SIOCGIFMTU).ifr_mtu),
          .up = (entry.ifa_flags & IFF_UP) != 0,
          // IFF_RUNNING says the same, up to a second later.
          .carrier = (entry.ifa_flags & IFF_LOWER_UP) != 0,
          .loopback = (entry.ifa_flags & IFF_LOOPBACK) != 0,
          .index = static_cast<uint32_t>(ask(SIOCGIFINDEX).ifr_ifindex),
          .is_tunnel = is_tunnel(entry.ifa_name, hardware.sa_family),
          .mac = load<decltype(Interface::mac)>(reinterpret_cast<const std::byte*>(hardware.sa_data)),
          .is_promiscuous = (entry.ifa_flags & IFF_PROMISC) != 0,
          .takes_all_groups = (entry.ifa_flags & IFF_ALLMULTI) != 0};
}

bool ask_driver(const std::string& interface, unsigned long question, void* data) {
  const Descriptor any_socket(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request = request_for(interface);
  request.ifr_data = static_cast<char*>(data);
  return ioctl(any_socket.get(), question, &request) == 0;
}

bool usable(const Interface& interface) { return interface.up && interface.ip.is_set(); }

// Lower is better.
auto rank(const Interface& interface) {
  return std::tuple(is_container_bridge(interface.name), !interface.carrier, interface.loopback,
                    interface.ip.is_ipv6(), !interface.default_route_metric,
                    interface.default_route_metric.value_or(0));
}

template <class Fits>
const Interface* best(std::span<const Interface> interfaces, Fits fits) {
  const Interface* found = nullptr;
  for (const Interface& each : interfaces) {
    if (usable(each) && fits(each) && (found == nullptr || rank(each) < rank(*found))) found = &each;
  }
  return found;
}

std::string choices(std::span<const Interface> interfaces) {
  std::string text;
  for (const Interface& each : interfaces) {
    if (!usable(each)) continue;
    text += fmt::format("{}udp:{} ({})", text.empty() ? "use " : " or ", each.name, to_string(each.ip));
  }
  return text.empty() ? "bring one up and give it an IP address" : text;
}

Interface by_name(std::span<const Interface> interfaces, const std::string& name) {
  if (const auto* found = best(interfaces, [&](const auto& each) { return each.name == name; }))
    return *found;
  const auto named = std::ranges::find(interfaces, name, &Interface::name);
  if (named == interfaces.end()) {
    throw Error("this host has no interface {}; {}", in_quotes(name), choices(interfaces));
  }
  if (!named->up) throw Error("the interface {0} is down; run \"ip link set {0} up\"", name);
  throw Error("the interface {} has no IP address; give it one with \"ip address add\"", name);
}

Interface by_subnet(std::span<const Interface> interfaces, Subnet subnet) {
  const auto* found = best(interfaces, [&](const auto& each) { return subnet.contains(each.ip); });
  if (found != nullptr) return *found;
  throw Error("no interface of this host is up with an address in {}/{}; {}", to_string(subnet.ip),
              subnet.prefix_length, choices(interfaces));
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<Interface> list_interfaces() {
  const Descriptor any_socket(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifaddrs* first = nullptr;
  if (!any_socket || getifaddrs(&first) != 0) {
    throw Error("cannot list the network interfaces: {}; check \"ulimit -n\" and any sandbox", error_text());
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  const auto metrics = default_route_metrics();
  const std::set<IpAddress> passing = passing_ipv6_addresses();
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const IpAddress ip = ip_of(entry->ifa_addr);
    if (ip.is_link_local() || passing.contains(ip)) continue;
    const auto listed = std::ranges::find(interfaces, std::string_view(entry->ifa_name), &Interface::name);
    Interface interface = listed != interfaces.end() ? *listed : link_of(*entry, any_socket);
    if (metrics.contains(interface.name)) interface.default_route_metric = metrics.at(interface.name);
    interface.ip = ip;
    interface.prefix_length = prefix_length_of(ip_of(entry->ifa_netmask));
    interface.is_host_routed = ip.is_unicast() && interface.prefix_length == 8 * ip.on_wire().size() &&
                               (entry->ifa_flags & (IFF_LOOPBACK | IFF_NOARP)) != 0 && !interface.is_tunnel;
    if (listed != interfaces.end() && !listed->ip.is_set()) {
      *listed = interface;
    } else if (listed == interfaces.end() || ip.is_set()) {
      interfaces.push_back(interface);
    }
  }
  return interfaces;
}

bool is_container_bridge(std::string_view name) {
  // Docker names the bridge of a user's network "br-" and twelve hex digits.
  const bool numbered = name.starts_with("br-") && name.size() == 15 &&
                        name.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos;
  return numbered || starts_with_any(name, {"docker", "podman", "cni", "virbr", "lxcbr", "lxdbr", "incusbr",
                                            "flannel", "kube-", "nodelocaldns"});
}

bool ask_ethtool(const std::string& interface, void* command) {
  return ask_driver(interface, SIOCETHTOOL, command);
}

std::optional<std::vector<std::string>> bond_members(const std::string& interface) {
  ifbond bond{};
  if (!ask_driver(interface, SIOCBONDINFOQUERY, &bond)) return std::nullopt;
  std::vector<std::string> names;
  for (int index = 0; index < bond.num_slaves; index++) {
    ifslave member{.slave_id = index};
    if (ask_driver(interface, SIOCBONDSLAVEINFOQUERY, &member)) names.emplace_back(member.slave_name);
  }
  return names;
}

uint16_t vlan_of(const std::string& interface) {
  const Descriptor any_socket(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  vlan_ioctl_args request{.cmd = GET_VLAN_VID_CMD};
  interface.copy(request.device1, IFNAMSIZ - 1);
  return ioctl(any_socket.get(), SIOCGIFVLAN, &request) == 0 ? static_cast<uint16_t>(request.u.VID) : 0;
}

Interface choose_interface(std::span<const Interface> interfaces, const InterfaceSpec& wanted) {
  if (!wanted.name.empty()) return by_name(interfaces, wanted.name);
  if (wanted.subnet) return by_subnet(interfaces, *wanted.subnet);
  const auto* found =
      best(interfaces, [](const auto& each) { return each.carrier && !is_container_bridge(each.name); });
  if (found != nullptr) return *found;
  throw Error("no interface has a carrier and an IP address, container bridges aside; {}",
              choices(interfaces));
}

}  // namespace sluice
