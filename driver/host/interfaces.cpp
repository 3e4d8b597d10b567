#include "driver/host/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
// After net/if.h, so that it adds only what the C library leaves out.
#include <linux/if.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <map>
#include <memory>
#include <tuple>

#include "base/error.hpp"
#include "base/socket_address.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/syntax.hpp"

namespace sluice {
namespace {

std::map<std::string, uint32_t> default_route_metrics() {
  enum Column { kName = 0, kDestination = 1, kMetric = 6, kMask = 7 };
  std::map<std::string, uint32_t> metrics;
  std::ifstream table("/proc/thread-self/net/route");
  for (std::string line; std::getline(table, line);) {
    const auto columns = syntax::split(line, "\t");
    if (columns.size() <= kMask || columns[kDestination] != "00000000" || columns[kMask] != "00000000")
      continue;
    metrics.emplace(columns[kName], syntax::number<uint32_t>(columns[kMetric]).value_or(UINT32_MAX));
  }
  return metrics;
}

uint32_t mtu_of(const Descriptor& any_socket, const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return ioctl(any_socket.get(), SIOCGIFMTU, &request) == 0 ? static_cast<uint32_t>(request.ifr_mtu) : 0;
}

// These have the same address on every host, and lead to no other.
bool is_container_bridge(std::string_view name) {
  constexpr std::array<std::string_view, 10> kPrefixes = {
      "docker", "podman", "cni", "virbr", "lxcbr", "lxdbr", "incusbr", "flannel", "kube-", "nodelocaldns"};
  // Docker names the bridge of a user's network "br-" and twelve hex digits.
  const bool numbered = name.starts_with("br-") && name.size() == 15 &&
                        name.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos;
  return numbered || std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

bool usable(const Interface& interface) { return interface.up && interface.ip != 0; }

// Lower is better.
auto rank(const Interface& interface) {
  return std::tuple(is_container_bridge(interface.name), !interface.carrier, interface.loopback,
                    !interface.default_route_metric, interface.default_route_metric.value_or(0));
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
    text += fmt::format("{}udp:{} ({})", text.empty() ? "use " : " or ", each.name, ip_to_string(each.ip));
  }
  return text.empty() ? "bring one up and give it an IPv4 address" : text;
}

Interface by_name(std::span<const Interface> interfaces, const std::string& name) {
  if (const auto* found = best(interfaces, [&](const auto& each) { return each.name == name; }))
    return *found;
  const auto named = std::ranges::find(interfaces, name, &Interface::name);
  if (named == interfaces.end()) {
    throw Error("this host has no interface {}; {}", in_quotes(name), choices(interfaces));
  }
  if (!named->up) throw Error("the interface {0} is down; run \"ip link set {0} up\"", name);
  throw Error("the interface {} has no IPv4 address; give it one with \"ip address add\"", name);
}

Interface by_subnet(std::span<const Interface> interfaces, Subnet subnet) {
  const auto* found = best(interfaces, [&](const auto& each) { return subnet.contains(each.ip); });
  if (found != nullptr) return *found;
  throw Error("no interface of this host is up with an address in {}/{}; {}", ip_to_string(subnet.ip),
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
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    Interface interface{.name = entry->ifa_name,
                        .mtu = mtu_of(any_socket, entry->ifa_name),
                        .up = (entry->ifa_flags & IFF_UP) != 0,
                        // IFF_RUNNING says the same, up to a second later.
                        .carrier = (entry->ifa_flags & IFF_LOWER_UP) != 0,
                        .loopback = (entry->ifa_flags & IFF_LOOPBACK) != 0};
    if (metrics.contains(interface.name)) interface.default_route_metric = metrics.at(interface.name);
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET) {
      interface.ip = ntohl(reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr);
    }
    const auto listed = std::ranges::find(interfaces, interface.name, &Interface::name);
    if (listed != interfaces.end() && listed->ip == 0) {
      *listed = interface;
    } else if (listed == interfaces.end() || interface.ip != 0) {
      interfaces.push_back(interface);
    }
  }
  return interfaces;
}

Interface choose_interface(std::span<const Interface> interfaces, const InterfaceSpec& wanted) {
  if (!wanted.name.empty()) return by_name(interfaces, wanted.name);
  if (wanted.subnet) return by_subnet(interfaces, *wanted.subnet);
  const auto* found =
      best(interfaces, [](const auto& each) { return each.carrier && !is_container_bridge(each.name); });
  if (found != nullptr) return *found;
  throw Error("no interface has a carrier and an IPv4 address, container bridges aside; {}",
              choices(interfaces));
}

}  // namespace sluice
