#include "driver/udp/udp.hpp"

#include <map>

#include "base/error.hpp"
#include "driver/host/fabric.hpp"
#include "driver/host/kernel_routes.hpp"
#include "driver/udp/partner.hpp"
#include "driver/udp/receiver.hpp"
#include "driver/udp/sender.hpp"

namespace sluice {
namespace {

using udp::kSocketBuffer;

class UdpQueue final : public Queue {
 public:
  UdpQueue(udp::Sockets& sockets, uint32_t max_packet, Counters& counters)
      : sockets_(sockets), sender_(sockets, max_packet, counters), receiver_(sockets) {}

  Burst receive() override {
    sender_.retry();
    const Burst burst = receiver_.receive();
    if (!burst.packets.empty()) count_for_partner(burst.packets.back().peer);
    return burst;
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    const std::span<PacketBuffer> loan = sender_.transmit(count);
    if (count > 0) count_for_partner(sender_.sent(count - 1).peer);
    return loan;
  }

 private:
  // One datagram of a burst stands for all.
  void count_for_partner(SocketAddress peer) {
    if (!choice_.on_datagram(peer)) [[likely]]
      return;
    const bool is_connected = sockets_.connect(choice_.partner());
    sender_.set_connected_peer(is_connected ? choice_.partner() : std::nullopt);
    receiver_.prefer(is_connected ? sockets_.connected() : sockets_.general());
  }

  udp::Sockets& sockets_;
  udp::Sender sender_;
  udp::Receiver receiver_;
  udp::PartnerChoice choice_;
};

// Tells by which link the kernel would send.
class Router {
 public:
  explicit Router(uint32_t port) : port_(port) {
    for (const Interface& each : list_interfaces()) links_.emplace(each.index, Link{each});
  }

  std::optional<Locator> route_to(IpAddress peer) {
    const std::optional<KernelRoutes::Route> route = kernel_.route_to(peer);
    if (!route) return std::nullopt;
    // One that has come since the start is taken to be an ordinary one.
    auto& [known, is_examined] = links_.try_emplace(route->interface, Link{{.mtu = 1500}}).first->second;
    if (!std::exchange(is_examined, true)) examine_link(known);
    Interface link = known;
    link.ip = route->source.is_set() ? route->source : peer;
    link.is_host_routed = false;
    Locator locator = locator_of(link);
    locator.socket.port = port_;
    return locator;
  }

 private:
  struct Link {
    Interface interface;
    bool is_examined = false;
  };

  KernelRoutes kernel_;
  std::map<uint32_t, Link> links_;
  uint32_t port_;
};

udp::Sockets::Place place_on(std::span<const Interface> interfaces, const DriverOptions& options) {
  const Interface& first = interfaces.front();
  if (interfaces.size() > 1) {
    const bool has_ipv6 = std::ranges::any_of(interfaces, &IpAddress::is_ipv6, &Interface::ip);
    return {{.is_ipv6 = has_ipv6}, first.ip};
  }
  // Routes would let a rail leave by another's interface, if they share a subnet or its own is down.
  const bool is_pinned = options.is_rail && !first.loopback && !first.is_host_routed;
  return {{.ip = first.ip, .preferred_port = options.preferred_port}, first.ip, is_pinned ? first.index : 0};
}

std::string name_of(std::span<const Interface> interfaces) {
  std::string names;
  for (auto each = interfaces.begin(); each != interfaces.end(); ++each) {
    if (std::ranges::find(interfaces, each->name, &Interface::name) == each)
      names += (names.empty() ? "" : ",") + each->name;
  }
  return "udp:" + names;
}

class UdpDevice final : public Device {
 public:
  UdpDevice(std::span<const Interface> interfaces, const DriverOptions& options)
      : sockets_(place_on(interfaces, options), options),
        info_{
            .name = name_of(interfaces),
            .local = {interfaces.front().ip, sockets_.port()},
            .polls_by_system_call = true,
            .sends_by_system_call = true,
            .receive_buffer = sockets_.receive_buffer(),
            .poll_descriptors = {sockets_.general(), sockets_.connected()},
            .attachment = {.source_ports = source_ports_within(options.ports), .first_port_is_fastest = true},
            .prefix_length = interfaces.front().prefix_length,
            .megabits = interfaces.front().megabits,
            .numa_node = interfaces.front().numa_node} {
    for (const Interface& each : interfaces) {
      Locator& locator = info_.attachment.locators.emplace_back(locator_of(each));
      locator.socket.port = sockets_.port();
      info_.max_packet = std::max<uint32_t>(info_.max_packet, locator.max_packet);
    }
    if (interfaces.size() == 1) return;
    info_.attachment.route_to = [router = std::make_shared<Router>(sockets_.port())](IpAddress peer) {
      return router->route_to(peer);
    };
  }

  const DeviceInfo& info() const override { return info_; }

  // To ask the kernel would take two system calls a packet.
  SocketAddress local_end(IpAddress peer, uint8_t source_port) override {
    const auto likeness = [&](const Locator& each) {
      return std::pair(each.is_on_link(peer), each.socket.ip.is_ipv6() == peer.is_ipv6());
    };
    return {std::ranges::max(info_.attachment.locators, {}, likeness).socket.ip,
            sockets_.sending_from(source_port).local().port};
  }

  void grow_buffers(uint32_t bytes) override { sockets_.grow_buffers(bytes); }
  std::vector<PeerError> take_peer_errors() override { return sockets_.take_peer_errors(); }
  void collect_counters(Counters& counters) override {
    counters.drop_rx_overflow += sockets_.take_overflows();
  }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override {
    return std::make_unique<UdpQueue>(sockets_, info_.max_packet, counters);
  }

  udp::Sockets sockets_;
  DeviceInfo info_;
};

}  // namespace

std::string check_udp_buffers() {
  const UdpSocket socket({}, std::nullopt);
  const auto granted = [&](int option) {
    int bytes = 0;
    socklen_t size = sizeof bytes;
    socket.try_set(SOL_SOCKET, option, kSocketBuffer);
    getsockopt(socket.fd(), SOL_SOCKET, option, &bytes, &size);
    return bytes / 2;  // the kernel doubles it, for its own overhead
  };
  const int least = std::min(granted(SO_RCVBUF), granted(SO_SNDBUF));
  if (least >= kSocketBuffer) return fmt::format("{} MiB each way", kSocketBuffer >> 20);
  throw Error(
      "ranks without CAP_NET_ADMIN get {0} KiB, so bursts may be dropped and resent; run \"sysctl "
      "net.core.rmem_max={1} net.core.wmem_max={1}\"",
      least >> 10, kSocketBuffer);
}

std::unique_ptr<Device> open_udp(std::span<const Interface> interfaces, const DriverOptions& options) {
  return std::make_unique<UdpDevice>(interfaces, options);
}

}  // namespace sluice
