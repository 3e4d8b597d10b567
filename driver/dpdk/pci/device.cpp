#include "driver/dpdk/pci/device.hpp"

#include <algorithm>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/conf/ports_conf.hpp"
#include "driver/dpdk/pci/pci.hpp"
#include "driver/dpdk/port_queue.hpp"
#include "driver/host/fabric.hpp"
#include "driver/host/unix_socket.hpp"
#include "driver/syntax.hpp"

namespace sluice::dpdk {
namespace {

constexpr uint32_t kJumboRoom = 10240;
// What a device may put in a buffer beside a packet; af_packet's ring header is the largest.
constexpr uint32_t kSlack = 128;

constexpr Duration kLinkTimeout = 10s;  // copper takes seconds to negotiate
constexpr Duration kLinkCheckInterval = 1s;

bool is_af_packet(const DeviceSpec& device) { return device.name.find("_af_packet") != std::string::npos; }

// Such a device taps a kernel interface.
bool is_kernel_backed(const DeviceSpec& device) {
  return is_af_packet(device) || device.name.find("_tap") != std::string::npos ||
         device.name.find("_pcap") != std::string::npos;
}

uint32_t room_for(uint32_t mtu) { return mtu + kSlack <= kStandardRoom ? kStandardRoom : kJumboRoom; }

// The largest MTU that the device could have.
uint32_t mtu_limit(const DeviceSpec& device, std::span<const Interface> interfaces) {
  if (!is_kernel_backed(device)) return kMaxMtu;
  if (!is_af_packet(device)) return kStandardMtu;
  const auto name = device.argument("iface");
  if (!name) throw Error("{0} needs an interface; write {0},iface=eth1", device.name);
  const auto interface = std::ranges::find(interfaces, *name, &Interface::name);
  if (interface == interfaces.end()) {
    throw Error("this host has no interface {}; name one that \"ip link\" lists", in_quotes(*name));
  }
  if (!interface->up) throw Error("the interface {0} is down; run \"ip link set {0} up\"", *name);
  return std::min(interface->mtu, kMaxMtu);
}

std::string cure_for(const DeviceSpec& device) {
  if (device.is_pci)
    return "check that DPDK's driver for it (librte-net-*) is installed, that no other program has it, and "
           "that vfio-pci has its whole IOMMU group";
  if (is_kernel_backed(device)) return "check its arguments, and run as root or with network capabilities";
  return "check its name and arguments, and that DPDK's driver for it is installed";
}

// A port that runs, with what it needs in order to stay ours.
struct RunningPort {
  Descriptor claim;
  std::unique_ptr<Pool> pool;
  std::unique_ptr<Port> port;
  Port::Settings settings;
};

// af_packet has the kernel's MTU, whatever DPDK is told, as far as a slot of its ring holds it. The kernel
// cuts a longer frame to the slot, and a buffer holds a whole slot.
void start_af_packet(DeviceSpec device, uint32_t limit, RunningPort& running) {
  if (!device.argument("framesz")) {
    device.arguments += fmt::format(",framesz={}", room_for(limit));
    if (!device.argument("blocksz")) device.arguments += fmt::format(",blocksz={}", 32 * room_for(limit));
  }
  const uint32_t slot = syntax::number<uint16_t>(*device.argument("framesz")).value_or(0);
  if (slot < 1024 || slot > kJumboRoom) throw Error("framesz is not from 1024 to {}", kJumboRoom);
  if (!device.argument("framecnt"))
    device.arguments += slot > kStandardRoom ? ",framecnt=256" : ",framecnt=1024";
  running.pool = std::make_unique<Pool>(2047, slot);
  running.port = std::make_unique<Port>(unique_name(device.name), device.arguments);
  running.port->configure({});
  running.settings.mtu = std::min(limit, slot - kSlack);
}

// Adds the cure to a port's error. A pool's has its own.
template <class Step>
void with_cure(const DeviceSpec& device, Step step) {
  try {
    step();
  } catch (const Error& error) {
    throw Error("DPDK cannot start {}: {}; {}", device.text(), error.what(), cure_for(device));
  }
}

void start_port(const DeviceSpec& device, uint32_t limit, uint16_t vlan, RunningPort& running) {
  with_cure(device, [&] {
    if (is_af_packet(device)) return start_af_packet(device, limit, running);
    running.port =
        std::make_unique<Port>(device.is_pci ? device.name : unique_name(device.name), device.arguments);
    running.settings = running.port->configure({.mtu = limit, .vlan = vlan, .udp_checksums = device.is_pci});
  });
  if (!running.pool) {
    // Enough for full queues both ways.
    running.pool = std::make_unique<Pool>(4095, room_for(running.settings.mtu), running.port->numa_node());
  }
  with_cure(device, [&] {
    running.port->set_up_queue(0, *running.pool);
    running.port->start();
  });
}

void await_link(const DeviceSpec& device, const Port& port) {
  const auto deadline = steady_now() + kLinkTimeout;
  for (; !port.link_up(); std::this_thread::sleep_for(10ms)) {
    if (steady_now() < deadline) continue;
    throw Error("{} has no link; check its cable and switch port, and that a virtual function's parent is up",
                device.name);
  }
}

class DpdkQueue final : public PortQueue {
 public:
  DpdkQueue(const PortDevice& device, Port& port, bool taps_kernel, Counters& counters)
      : PortQueue(device, counters), mac_(device.info().mac), taps_kernel_(taps_kernel) {
    use_port(port);
    if (port.has_true_speed()) meter_line(device.info().megabits);
  }

  Burst receive() override {
    Burst burst = PortQueue::receive();
    if (taps_kernel_) {
      const auto outgoing =
          std::ranges::remove_if(burst.packets, [&](const auto& frame) { return from_here(frame); });
      burst.packets = burst.packets.first(burst.packets.size() - outgoing.size());
    }
    return burst;
  }

 private:
  // A tap also sees what leaves the interface.
  bool from_here(const PacketBuffer& frame) const {
    return frame.size >= kEthernetHeader && load<MacAddress>(frame.data + sizeof(MacAddress)) == mac_;
  }

  MacAddress mac_;
  bool taps_kernel_;
};

class DpdkDevice final : public PortDevice {
 public:
  DpdkDevice(DeviceInfo info, const DriverOptions& options, Marking marking, RunningPort running,
             bool taps_kernel)
      : PortDevice(std::move(info), options, marking, std::move(running.pool)),
        running_(std::move(running)),
        taps_kernel_(taps_kernel) {}

  std::vector<PeerError> take_peer_errors() override {
    const Time now = steady_now();
    if (now < next_link_check_) return {};
    next_link_check_ = now + kLinkCheckInterval;
    const bool up = running_.port->link_up();
    if (std::exchange(link_up_, up) && !up) {
      report(fmt::format("{} has lost its link; check its cable and switch port", info().name));
    }
    return {};
  }

  void collect_counters(Counters& counters) override { running_.port->collect_counters(counters); }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override {
    return std::make_unique<DpdkQueue>(*this, *running_.port, taps_kernel_, counters);
  }

  RunningPort running_;
  bool taps_kernel_;
  bool link_up_ = true;
  Time next_link_check_{};
};

uint32_t checked_mtu_limit(const DeviceSpec& device) {
  if (device.name.find("_af_xdp") != std::string::npos) {
    throw Error("{} would take all traffic from the kernel, ssh included; use --driver xdp:IFACE",
                device.name);
  }
  const auto interfaces = list_interfaces();
  const uint32_t limit = mtu_limit(device, interfaces);
  if (device.is_pci) check_pci_device(device.name);
  return limit;
}

// Any process could make a virtual device of the same name. What two cannot share is its address.
std::string claim_on(const DeviceSpec& device, IpAddress ip) {
  return "sluice-dpdk-" + (device.is_pci ? device.name : to_string(ip));
}

int numa_node_of(const DeviceSpec& device) {
  return device.is_pci ? sluice::numa_node_of("/sys/bus/pci/devices/" + device.name) : -1;
}

// Null if the device is taken.
std::unique_ptr<Device> try_open(const DeviceSpec& device, bool with_pci, const DriverOptions& options) {
  const uint32_t limit = checked_mtu_limit(device);
  const auto [subnet, gateway, vlan] = port_address(device);
  RunningPort running{.claim = claim_name(claim_on(device, subnet.ip))};
  if (!running.claim) return nullptr;
  start_eal(with_pci);
  start_port(device, limit, vlan, running);
  if (subnet.ip.is_ipv6()) running.port->listen_to(multicast_mac(solicited_node_group(subnet.ip)));
  if (device.is_pci) await_link(device, *running.port);
  DeviceInfo info{.name = "dpdk:" + device.text(),
                  .layer = Layer::kEthernet,
                  .local = {.ip = subnet.ip},
                  .max_packet = running.settings.mtu + kEthernetHeader,
                  .accepts_gso = !is_kernel_backed(device),
                  .prefix_length = subnet.prefix_length,
                  .megabits = running.port->megabits(),
                  .numa_node = numa_node_of(device),
                  .mac = running.port->mac(),
                  .gateway = gateway,
                  .makes_udp_checksums = running.settings.udp_checksums};
  const Marking marking{options.traffic_class, vlan, running.settings.udp_checksums};
  return std::make_unique<DpdkDevice>(std::move(info), options, marking, std::move(running),
                                      is_kernel_backed(device));
}

}  // namespace

std::string check_device(const DeviceSpec& device) {
  checked_mtu_limit(device);
  if (!device.is_pci) require_device_driver(device.name);
  const IpAddress ip = port_address(device).subnet.ip;
  return fmt::format("dpdk:{} at {} is {}", device.text(), to_string(ip), use_of(claim_on(device, ip)));
}

std::unique_ptr<Device> open_free_device(std::span<const DeviceSpec> devices, const DriverOptions& options) {
  const bool with_pci = std::ranges::any_of(devices, &DeviceSpec::is_pci);
  std::vector<DeviceSpec> nearest_first(devices.begin(), devices.end());
  std::ranges::stable_partition(nearest_first,
                                [](const auto& each) { return !is_other_numa_node(numa_node_of(each)); });
  for (const DeviceSpec& device : nearest_first) {
    if (auto opened = try_open(device, with_pci, options)) return opened;
  }
  throw Error(
      "other ranks have taken every DPDK device that was named ({}); name one for each rank of the host, "
      "with an address of its own, as in dpdk:DEVICE;DEVICE, or share one through \"sluice nic\"; \"ss -xap "
      "src @{}\" shows who has the first",
      devices.size(), claim_on(devices.front(), port_address(devices.front()).subnet.ip));
}

}  // namespace sluice::dpdk
