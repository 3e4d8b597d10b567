#include "driver/host/fabric.hpp"

#include <linux/ethtool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace sluice {
namespace {

// Virtual NICs give none. They then neither beat nor lose to a management port.
constexpr uint32_t kUnknownSpeed = 1000;

bool has_default_route(const Interface& interface) { return interface.default_route_metric.has_value(); }

}  // namespace

void examine_link(Interface& interface) {
  ethtool_cmd settings{.cmd = ETHTOOL_GSET};
  const bool is_known = ask_ethtool(interface.name, &settings) &&
                        ethtool_cmd_speed(&settings) != static_cast<uint32_t>(SPEED_UNKNOWN);
  interface.megabits = is_known ? ethtool_cmd_speed(&settings) : 0;
  interface.numa_node = numa_node_of("/sys/class/net/" + interface.name + "/device");
}

int numa_node_of(const std::filesystem::path& device) {
  int node = -1;
  std::ifstream(device / "numa_node") >> node;
  return node;
}

bool is_other_numa_node(int node) {
  unsigned own = 0;
  return node >= 0 && syscall(SYS_getcpu, nullptr, &own, nullptr) == 0 && static_cast<unsigned>(node) != own;
}

Locator locator_of(const Interface& interface) {
  // Packets for such an address come by whichever link their sender's routes say.
  const bool is_on_no_link = interface.loopback || interface.is_host_routed;
  const uint32_t mtu = is_on_no_link ? kMaxMtu : std::min(interface.mtu, kMaxMtu);
  const int flags = (has_default_route(interface) ? Locator::kDefaultRoute : 0) |
                    (interface.is_tunnel ? Locator::kTunnel : 0) |
                    (is_other_numa_node(interface.numa_node) ? Locator::kFar : 0) |
                    (interface.is_host_routed ? Locator::kHostRouted : 0);
  return {.socket = {interface.ip},
          .megabits = is_on_no_link            ? UINT32_MAX
                      : interface.megabits > 0 ? interface.megabits
                                               : kUnknownSpeed,
          .max_packet = static_cast<uint16_t>(mtu - std::min(mtu, udp_overhead(interface.ip))),
          .prefix_length = interface.prefix_length,
          .flags = static_cast<uint8_t>(flags)};
}

std::vector<Interface> interfaces_to_offer(std::span<const Interface> interfaces,
                                           void (*examine)(Interface&)) {
  std::vector<Interface> offered;
  for (const Interface& each : interfaces) {
    const auto is_twin = [&](const Interface& other) {
      return other.name == each.name && other.ip.is_ipv6() == each.ip.is_ipv6();
    };
    if (each.up && each.carrier && each.ip.is_unicast() && !is_container_bridge(each.name) &&
        std::ranges::none_of(offered, is_twin))
      offered.push_back(each);
  }
  if (offered.empty()) return {choose_interface(interfaces, {})};
  if (offered.size() == 1) return offered;
  std::ranges::for_each(offered, examine);
  std::ranges::stable_sort(offered, std::greater(),
                           [](const Interface& each) { return locator_of(each).merit(); });
  // The default route's network is the surest to work, so it keeps a place.
  const auto usual = std::ranges::find_if(offered, has_default_route);
  if (usual != offered.end() && usual - offered.begin() >= static_cast<ptrdiff_t>(kMaxLocators))
    offered[kMaxLocators - 1] = *usual;
  offered.resize(std::min(offered.size(), kMaxLocators));
  return offered;
}

}  // namespace sluice
