#include "driver/dpdk/pci/device.hpp"

#include <algorithm>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "driver/bypass/udp_ports.hpp"
#include "driver/dpdk/pci/pci.hpp"
#include "driver/dpdk/pci/queue.hpp"
#include "driver/host/fabric.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::dpdk {
namespace {

constexpr Duration kLinkTimeout = 10s;  // copper takes seconds to negotiate

int numa_node_of(const DeviceSpec& device) {
  return device.is_pci ? sluice::numa_node_of("/sys/bus/pci/devices/" + device.name) : -1;
}

void await_link(const DeviceSpec& device, const Port& port) {
  const auto deadline = steady_now() + kLinkTimeout;
  for (; !port.link_up(); std::this_thread::sleep_for(10ms)) {
    if (steady_now() < deadline) continue;
    throw Error("{} has no link; check its cable and switch port, and that a virtual function's parent is up",
                device.name);
  }
}

class DpdkDevice final : public EthernetDevice {
 public:
  DpdkDevice(const DeviceSpec& device, const PortAddress& address, const DriverOptions& options,
             Descriptor claim)
      : claim_(std::move(claim)),
        running_(device, address, options.queues),
        marking_{options.traffic_class, address.vlan, running_.makes_udp_checksums(),
                 address.vlan == 0 && running_.port().shows_its_parents_tag()} {
    if (device.is_pci) await_link(device, running_.port());
    info_ = {.name = "dpdk:" + device.text(),
             .layer = Layer::kEthernet,
             .local = {.ip = address.subnet.ip},
             .max_packet = running_.mtu() + kEthernetHeader,
             .accepts_gso = !running_.taps_kernel(),
             .queues = options.queues,
             .prefix_length = address.subnet.prefix_length,
             .megabits = running_.port().megabits(),
             .numa_node = numa_node_of(device),
             .mac = running_.port().mac(),
             .gateway = running_.bifurcation() ? IpAddress() : address.gateway,
             .makes_udp_checksums = running_.makes_udp_checksums()};
    ports_ = hold_udp_ports(info_, options);
    if (!options.is_shared) listen_on(static_cast<uint16_t>(info_.local.port));
    monitor_.emplace(running_, info_.name);
  }

  const DeviceInfo& info() const override { return info_; }

  void listen_on(uint16_t port) override {
    if (Bifurcation* kernel = running_.bifurcation()) kernel->listen_on(port);
  }
  void stop_listening_on(uint16_t port) override {
    if (Bifurcation* kernel = running_.bifurcation()) kernel->stop_listening_on(port);
  }

  void collect_counters(Counters& counters) override { monitor_->collect_counters(counters); }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override {
    return std::make_unique<DpdkQueue>(info_, running_, opened_queues(), marking_, *monitor_, counters);
  }

  Descriptor claim_;
  RunningPort running_;
  Marking marking_;
  DeviceInfo info_;
  std::vector<UdpSocket> ports_;
  std::optional<Monitor> monitor_;
};

void check_host(const DeviceSpec& device) {
  if (device.name.find("_af_xdp") != std::string::npos) {
    throw Error("{} would take all traffic from the kernel, ssh included; use --driver xdp:IFACE",
                device.name);
  }
  mtu_limit(device);
  if (device.is_pci) check_pci_device(device.name);
}

// Any process could make a virtual device of the same name. What two cannot share is its address.
std::string claim_on(const DeviceSpec& device, IpAddress ip) {
  return "sluice-dpdk-" + (device.is_pci ? device.name : to_string(ip));
}

// Null if the device is taken.
std::unique_ptr<Device> try_open(const DeviceSpec& device, bool with_pci, const DriverOptions& options) {
  check_host(device);
  const PortAddress address = port_address(device);
  Descriptor claim = claim_name(claim_on(device, address.subnet.ip));
  if (!claim) return nullptr;
  start_eal(with_pci);
  return std::make_unique<DpdkDevice>(device, address, options, std::move(claim));
}

}  // namespace

std::string check_device(const DeviceSpec& device) {
  check_host(device);
  if (!device.is_pci) require_device_driver(device.name);
  const IpAddress ip = port_address(device).subnet.ip;
  const std::string_view cure = device.is_pci ? missing_firmware(device.name) : "";
  return fmt::format("dpdk:{} at {} is {}{}{}", device.text(), to_string(ip), use_of(claim_on(device, ip)),
                     cure.empty() ? "" : ", but ", cure);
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
