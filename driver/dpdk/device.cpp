#include "driver/dpdk/device.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/dpdk/port_driver.hpp"
#include "driver/interfaces.hpp"
#include "driver/ports_conf.hpp"
#include "driver/syntax.hpp"
#include "driver/unix_socket.hpp"

namespace sluice::dpdk {
namespace {

constexpr uint32_t kJumboRoom = 10240;
// What a device may put in a buffer beside a packet; af_packet's ring header is the largest.
constexpr uint32_t kSlack = 128;

bool is_af_packet(const DeviceSpec& device) { return device.name.find("_af_packet") != std::string::npos; }
bool is_af_xdp(const DeviceSpec& device) { return device.name.find("_af_xdp") != std::string::npos; }

// Such a device taps a kernel interface.
bool is_kernel_backed(const DeviceSpec& device) {
  return is_af_packet(device) || is_af_xdp(device) || device.name.find("_tap") != std::string::npos ||
         device.name.find("_pcap") != std::string::npos;
}

uint32_t room_for(uint32_t mtu) { return mtu + kSlack <= kStandardRoom ? kStandardRoom : kJumboRoom; }

// The largest MTU that the device could have.
uint32_t mtu_limit(const DeviceSpec& device, std::span<const Interface> interfaces) {
  if (!is_kernel_backed(device)) return kMaxMtu;
  if (!is_af_packet(device) && !is_af_xdp(device)) return kStandardMtu;
  const auto name = device.argument("iface");
  if (!name) throw Error("{0} needs an interface; write {0},iface=eth1", device.name);
  const auto interface = std::ranges::find(interfaces, *name, &Interface::name);
  if (interface == interfaces.end()) {
    throw Error("this host has no interface {}; name one that \"ip link\" lists", in_quotes(*name));
  }
  if (!interface->up) throw Error("the interface {0} is down; run \"ip link set {0} up\"", *name);
  return std::min(interface->mtu, is_af_packet(device) ? kMaxMtu : kStandardMtu);
}

std::string cure_for(const DeviceSpec& device) {
  if (device.is_pci) return "bind it to vfio-pci, and check your access to /dev/vfio and \"ulimit -l\"";
  if (is_kernel_backed(device)) return "check its arguments, and run as root or with network capabilities";
  return "check its name and arguments, and that DPDK's driver for it is installed";
}

// A port that runs, with what it needs in order to stay ours.
struct Started {
  Descriptor claim;
  std::unique_ptr<Pool> pool;
  std::unique_ptr<Port> port;
  uint32_t mtu = 0;
};

// af_packet has the kernel's MTU, whatever DPDK is told, as far as a slot of its ring holds it. The kernel
// cuts a longer frame to the slot, and a buffer holds a whole slot.
void start_af_packet(DeviceSpec device, uint32_t limit, Started& started) {
  if (!device.argument("framesz")) {
    device.arguments += fmt::format(",framesz={}", room_for(limit));
    if (!device.argument("blocksz")) device.arguments += fmt::format(",blocksz={}", 32 * room_for(limit));
  }
  const uint32_t slot = syntax::number<uint16_t>(*device.argument("framesz")).value_or(0);
  if (slot < 1024 || slot > kJumboRoom) throw Error("framesz is not from 1024 to {}", kJumboRoom);
  if (!device.argument("framecnt"))
    device.arguments += slot > kStandardRoom ? ",framecnt=256" : ",framecnt=1024";
  started.pool = std::make_unique<Pool>(2047, slot);
  started.port = std::make_unique<Port>(unique_name(device.name), device.arguments);
  started.port->configure(kStandardMtu);
  started.mtu = std::min(limit, slot - kSlack);
}

void start_port(const DeviceSpec& device, uint32_t limit, Started& started) {
  try {
    if (is_af_packet(device)) {
      start_af_packet(device, limit, started);
    } else {
      started.port =
          std::make_unique<Port>(device.is_pci ? device.name : unique_name(device.name), device.arguments);
      started.mtu = started.port->configure(limit);
      // Enough for full queues both ways; af_xdp's are twice as long.
      started.pool = std::make_unique<Pool>(is_af_xdp(device) ? 8191 : 4095, room_for(started.mtu));
    }
    started.port->start(*started.pool);
  } catch (const Error& error) {
    throw Error("DPDK cannot start {}: {}; {}", device.text(), error.what(), cure_for(device));
  }
}

class DeviceDriver final : public PortDriver {
 public:
  DeviceDriver(DriverInfo info, std::optional<PortRange> ports, Started started, bool taps_kernel,
               Counters& counters)
      : PortDriver(std::move(info), ports, std::move(started.pool), counters),
        started_(std::move(started)),
        taps_kernel_(taps_kernel) {
    use_port(started_.port.get());
  }

  Burst receive() override {
    Burst burst = PortDriver::receive();
    if (taps_kernel_) {
      const auto outgoing =
          std::ranges::remove_if(burst.packets, [&](const auto& frame) { return from_here(frame); });
      burst.packets = burst.packets.first(burst.packets.size() - outgoing.size());
    }
    return burst;
  }

 private:
  // A tap also sees what leaves the interface.
  bool from_here(const Packet& frame) const {
    return frame.size >= kEthernetHeader && load<MacAddress>(frame.data + sizeof(MacAddress)) == info().mac;
  }

  Started started_;
  bool taps_kernel_;
};

// Null if the device is taken.
std::unique_ptr<Driver> try_open(const DeviceSpec& device, bool with_pci, std::optional<PortRange> ports,
                                 Counters& counters) {
  if (device.is_pci && !std::filesystem::exists("/sys/bus/pci/devices/" + device.name)) {
    throw Error("this host has no PCI device {}; name one that \"lspci -D\" lists", device.name);
  }
  const auto interfaces = list_interfaces();
  const uint32_t limit = mtu_limit(device, interfaces);
  const auto [subnet, gateway] = port_address(device);
  // Any process could make a virtual device of the same name. What two cannot share is its address.
  Started started{.claim =
                      claim_name("sluice-dpdk-" + (device.is_pci ? device.name : ip_to_string(subnet.ip)))};
  if (!started.claim) return nullptr;
  start_eal(with_pci);
  start_port(device, limit, started);
  DriverInfo info{.name = "dpdk:" + device.text(),
                  .layer = Layer::kEthernet,
                  .local = {.ip = subnet.ip},
                  .max_packet = started.mtu + kEthernetHeader,
                  .takes_merged = !is_kernel_backed(device),
                  .mac = started.port->mac(),
                  .prefix_length = subnet.prefix_length,
                  .gateway = gateway};
  const bool taps_kernel = is_kernel_backed(device) && !is_af_xdp(device);
  return std::make_unique<DeviceDriver>(std::move(info), ports, std::move(started), taps_kernel, counters);
}

}  // namespace

std::unique_ptr<Driver> open_free_device(std::span<const DeviceSpec> devices, std::optional<PortRange> ports,
                                         Counters& counters) {
  const bool with_pci = std::ranges::any_of(devices, &DeviceSpec::is_pci);
  for (const DeviceSpec& device : devices) {
    if (auto driver = try_open(device, with_pci, ports, counters)) return driver;
  }
  throw Error(
      "other ranks have taken every DPDK device that was named ({}); name one for each rank of the host, "
      "with "
      "an address of its own, as in dpdk:DEVICE;DEVICE",
      devices.size());
}

}  // namespace sluice::dpdk
