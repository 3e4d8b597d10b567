#include "driver/dpdk/xdp/xdp.hpp"

#include <bpf/libbpf.h>
#include <linux/ethtool.h>
#include <linux/if_xdp.h>
#include <xdp/libxdp.h>

#include <thread>

#include "base/error.hpp"
#include "base/time.hpp"
#include "driver/dpdk/port_queue.hpp"
#include "driver/dpdk/xdp/descriptors.hpp"
#include "driver/dpdk/xdp/filter.hpp"
#include "driver/dpdk/xdp/kernel_neighbours.hpp"
#include "driver/host/privileges.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::dpdk {
namespace {

// DPDK keeps 2048 buffers in each queue's fill ring. The first queue also sends.
constexpr uint32_t kFirstQueueBuffers = 6143;
constexpr uint32_t kOtherQueueBuffers = 2559;
// A frame must fit in a page, and most NICs keep part of that for themselves.
constexpr uint32_t kLargestMtu = 3000;

// The kernel frees the queues of a process a moment after its end.
constexpr Duration kFirstPause = 32ms;
constexpr Duration kLastPause = 1024ms;

struct RxQueues {
  uint32_t count = 1;
  uint32_t per_port = 1;  // a DPDK port takes several only if they are combined channels
};

RxQueues queues_of(const Interface& interface) {
  ethtool_channels channels{.cmd = ETHTOOL_GCHANNELS};
  if (!ask_ethtool(interface.name, &channels)) return {};
  return {std::max(1U, channels.combined_count + channels.rx_count), std::max(1U, channels.combined_count)};
}

void check_host(const Interface& interface, RxQueues queues) {
  if (interface.loopback) throw Error("xdp cannot run on loopback; name an Ethernet interface, or use udp");
  const bool may_load = has_capability(CAP_BPF) || has_capability(CAP_SYS_ADMIN);
  if (!may_load || !has_capability(CAP_NET_ADMIN) || !has_capability(CAP_NET_RAW)) {
    throw Error(
        "xdp:{0} needs CAP_NET_ADMIN, CAP_NET_RAW and CAP_BPF; have root run \"sluice nic --driver "
        "xdp:{0}\", "
        "and use --driver nic",
        interface.name);
  }
  // Without it, DPDK may sleep for a second when nothing has arrived.
  if (!UdpSocket({interface.ip}, std::nullopt).try_set(SOL_SOCKET, SO_PREFER_BUSY_POLL, 1)) {
    throw Error("this kernel has no busy polling: {}; xdp needs Linux 5.11, so use --driver udp",
                error_text());
  }
  const size_t buffers = kFirstQueueBuffers + size_t{queues.count - 1} * kOtherQueueBuffers;
  require_locked_memory(buffers * Pool::kPage, "xdp:" + interface.name);
}

// The sockets of all queues, with the filter that feeds them. Members go in reverse order.
struct Sockets {
  Sockets(const Interface& interface, int index) : filter(interface.name, index) {}

  XdpFilter filter;
  std::vector<std::shared_ptr<Pool>> pools;
  XdpDescriptors descriptors;
  std::vector<int> of_queues;  // among the descriptors
  std::vector<std::unique_ptr<Port>> ports;
};

void add_port(const Interface& interface, uint16_t queue_count, Sockets& sockets) {
  const size_t first = sockets.pools.size();
  Port& port = *sockets.ports.emplace_back(std::make_unique<Port>(
      unique_name("net_af_xdp"), fmt::format(",iface={},start_queue={},queue_count={},xdp_prog={}",
                                             interface.name, first, queue_count, sockets.filter.path())));
  port.configure({.mtu = kStandardMtu, .queues = queue_count});
  for (uint16_t queue = 0; queue < queue_count; ++queue) {
    sockets.pools.push_back(Pool::of_pages(first + queue == 0 ? kFirstQueueBuffers : kOtherQueueBuffers));
    port.set_up_queue(queue, *sockets.pools.back());
    sockets.filter.set_socket(first + queue, sockets.of_queues.emplace_back(sockets.descriptors.adopt_new()));
  }
  port.start();
  sockets.filter.remove_copy();
}

std::string cure_for(const Interface& interface) {
  if (interface.mtu > kLargestMtu) {
    return fmt::format("a frame must fit in a page, so run \"ip link set {} mtu {}\"", interface.name,
                       kLargestMtu);
  }
  return fmt::format(
      "install librte-net-af-xdp23, end any other user of its queues, or try \"ethtool -L {} combined 4\"",
      interface.name);
}

std::unique_ptr<Sockets> open_sockets(const Interface& interface, RxQueues queues) {
  const auto lock = lock_control_path();
  auto sockets = std::make_unique<Sockets>(interface, interface.index);
  sockets->filter.clear_interface();
  try {
    while (sockets->pools.size() < queues.count) {
      add_port(interface, sockets->pools.empty() ? queues.per_port : 1, *sockets);
    }
  } catch (const Error& error) {
    sockets->descriptors.adopt_new();
    throw Error("AF_XDP cannot start on {}: {}; {}", interface.name, error.what(), cure_for(interface));
  }
  sockets->filter.attach();
  return sockets;
}

// Whether a process that has just ended could be the cause. DPDK gives no error number, only its log's words
// for a socket or its memory.
bool is_transient(std::string_view failure) {
  return failure.find("Failed to create") != std::string_view::npos ||
         failure.find("already has an XDP program") != std::string_view::npos;
}

// Tries are few, as each can take the link down for a moment.
std::unique_ptr<Sockets> open_sockets_with_retries(const Interface& interface, RxQueues queues) {
  for (Duration pause = kFirstPause;; pause *= 2) {
    try {
      return open_sockets(interface, queues);
    } catch (const Error& error) {
      if (pause > kLastPause || !is_transient(error.what())) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

class XdpQueue final : public PortQueue {
 public:
  XdpQueue(const PortDevice& device, uint32_t interface, const Sockets& sockets, Counters& counters)
      : PortQueue(device, counters), neighbours_(interface, device.info().local.ip) {
    for (const auto& port : sockets.ports) use_port(*port);
  }

  Burst receive() override {
    if (neighbours_.has_pending()) [[unlikely]] {
      if (const auto replies = neighbours_.replies(); !replies.empty()) return {replies, false};
    }
    return PortQueue::receive();
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    return PortQueue::transmit(withhold(count, [&](Bytes frame) { return neighbours_.take_request(frame); }));
  }

  void send_copy(Bytes frame) override {
    if (!neighbours_.take_request(frame)) PortQueue::send_copy(frame);
  }

 private:
  KernelNeighbours neighbours_;
};

class XdpDevice final : public PortDevice {
 public:
  XdpDevice(const Interface& interface, const DriverOptions& options, Descriptor claim,
            std::unique_ptr<Sockets> sockets)
      : PortDevice({.name = "xdp:" + interface.name,
                    .layer = Layer::kEthernet,
                    .local = {.ip = interface.ip},
                    .max_packet = std::min(interface.mtu, kLargestMtu) + kEthernetHeader,
                    .accepts_gso = false,
                    .sends_by_system_call = true,
                    .prefix_length = interface.prefix_length,
                    .megabits = interface.megabits,
                    .numa_node = interface.numa_node,
                    .mac = sockets->ports.front()->mac()},
                   options, {options.traffic_class}, sockets->pools.front()),
        interface_(interface.index),
        claim_(std::move(claim)),
        sockets_(std::move(sockets)) {
    sockets_->filter.take(info().local);
  }

  uint16_t reserve_udp_port(std::optional<PortRange> ports, uint16_t preferred) override {
    const uint16_t port = PortDevice::reserve_udp_port(ports, preferred);
    sockets_->filter.take({info().local.ip, port});
    return port;
  }

  void release_udp_port(uint16_t port) override {
    sockets_->filter.give_back(port);
    PortDevice::release_udp_port(port);
  }

  // DPDK's figures leave out a full ring, and count as lost the frames that are sent again from the backlog.
  void collect_counters(Counters& counters) override {
    uint64_t overflows = 0;
    for (const int socket : sockets_->of_queues) {
      xdp_statistics figures{};
      socklen_t size = sizeof figures;
      if (getsockopt(socket, SOL_XDP, XDP_STATISTICS, &figures, &size) != 0) return;
      overflows += figures.rx_dropped + figures.rx_ring_full;
    }
    counters.drop_rx_overflow += overflows - std::exchange(counted_overflows_, overflows);
  }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override {
    return std::make_unique<XdpQueue>(*this, interface_, *sockets_, counters);
  }

  uint32_t interface_;
  uint64_t counted_overflows_ = 0;
  Descriptor claim_;
  std::unique_ptr<Sockets> sockets_;
};

std::string claim_on(const Interface& interface) { return fmt::format("sluice-xdp-{}", interface.index); }

}  // namespace

std::string check_xdp(const Interface& interface) {
  check_host(interface, queues_of(interface));
  require_device_driver("net_af_xdp");
  return fmt::format("xdp:{} at {} is {}", interface.name, to_string(interface.ip),
                     use_of(claim_on(interface)));
}

std::unique_ptr<Device> open_xdp(const Interface& interface, const DriverOptions& options) {
  const RxQueues queues = queues_of(interface);
  check_host(interface, queues);
  Descriptor claim = claim_name(claim_on(interface));
  if (!claim) {
    throw Error(
        "another process has xdp:{0}, which serves only one; for several ranks on a host, run \"sluice nic "
        "--driver xdp:{0}\" and use --driver nic; \"ss -xap src @{1}\" shows the process",
        interface.name, claim_on(interface));
  }
  libbpf_set_print(nullptr);
  libxdp_set_print(nullptr);
  start_eal(false);
  return std::make_unique<XdpDevice>(interface, options, std::move(claim),
                                     open_sockets_with_retries(interface, queues));
}

}  // namespace sluice::dpdk
