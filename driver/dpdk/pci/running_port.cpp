#include "driver/dpdk/pci/running_port.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/dpdk/pci/pci.hpp"
#include "driver/ethernet.hpp"
#include "driver/syntax.hpp"

namespace sluice::dpdk {
namespace {

constexpr uint32_t kJumboRoom = 10240;
// What a device may put in a buffer beside a packet; af_packet's ring header is the largest.
constexpr uint32_t kSlack = 128;
// Enough for full queues both ways.
constexpr uint32_t kBuffers = 4095;
constexpr uint32_t kAfPacketBuffers = 2047;

bool is_af_packet(const DeviceSpec& device) { return device.name.find("_af_packet") != std::string::npos; }

uint32_t room_for(uint32_t mtu) { return mtu + kSlack <= kStandardRoom ? kStandardRoom : kJumboRoom; }

std::string cure_for(const DeviceSpec& device, std::string_view cause) {
  const auto says = [&](std::string_view word) { return cause.find(word) != std::string_view::npos; };
  if (says("ice_load_pkg") || says("DDP")) return std::string(kIcePackageCure);
  if (says("cores need")) return "give fewer cores";
  if (says("take VLAN")) return fmt::format("if its parent sets the VLAN, leave out vlan= in {}", kPortsConf);
  if (says("MTU") || says("rame size")) return fmt::format("check mtu= in {}", kPortsConf);
  if (device.is_pci)
    return "check that DPDK's driver for it (librte-net-*) is installed, that no other program has it, and "
           "that vfio-pci has its whole IOMMU group";
  if (is_kernel_backed(device)) return "check its arguments, and run as root or with network capabilities";
  return "check its name and arguments, and that DPDK's driver for it is installed";
}

// Adds the cure to a port's error. A pool's has its own.
template <class Step>
auto with_cure(const DeviceSpec& device, Step step) {
  try {
    return step();
  } catch (const Error& error) {
    throw Error("DPDK cannot start {}: {}; {}", device.text(), error.what(), cure_for(device, error.what()));
  }
}

MacAddress kernels_mac_for(IpAddress ip) {
  const std::vector<Interface> all = list_interfaces();
  const auto holder = std::ranges::find(all, ip, &Interface::ip);
  return holder == all.end() ? MacAddress{} : holder->mac;
}

}  // namespace

bool is_kernel_backed(const DeviceSpec& device) {
  return is_af_packet(device) || device.name.find("_tap") != std::string::npos ||
         device.name.find("_pcap") != std::string::npos;
}

uint32_t mtu_limit(const DeviceSpec& device) {
  if (!is_kernel_backed(device)) return kMaxMtu;
  if (!is_af_packet(device)) return kStandardMtu;
  const auto name = device.argument("iface");
  if (!name) throw Error("{0} needs an interface; write {0},iface=eth1", device.name);
  const std::vector<Interface> interfaces = list_interfaces();
  const auto interface = std::ranges::find(interfaces, *name, &Interface::name);
  if (interface == interfaces.end()) {
    throw Error("this host has no interface {}; name one that \"ip link\" lists", in_quotes(*name));
  }
  if (!interface->up) throw Error("the interface {0} is down; run \"ip link set {0} up\"", *name);
  return std::min(interface->mtu, kMaxMtu);
}

RunningPort::RunningPort(DeviceSpec device, const PortAddress& address, uint16_t queues)
    : device_(std::move(device)), ip_(address.subnet.ip), mtu_(mtu_limit(device_)) {
  if (address.mtu > mtu_)
    throw Error("{} takes an MTU of at most {}; lower mtu= in {}", device_.text(), mtu_, kPortsConf);
  const bool is_tap = is_af_packet(device_);
  const uint32_t room =
      is_tap ? with_cure(device_, [&] { return probe_af_packet(queues); }) : probe(address, queues);
  if (address.mtu != 0) mtu_ = std::min(mtu_, address.mtu);
  while (pools_.size() < queues)
    pools_.push_back(std::make_unique<Pool>(is_tap ? kAfPacketBuffers : kBuffers, room, port_->numa_node()));
  with_cure(device_, [&] { start(); });
  mac_ = port_->mac();
}

// af_packet has the kernel's MTU, whatever DPDK is told, as far as a slot of its ring holds it. The kernel
// cuts a longer frame to the slot, and a buffer holds a whole slot. Returns the size of that.
uint32_t RunningPort::probe_af_packet(uint16_t queues) {
  DeviceSpec device = device_;
  if (!device.argument("framesz")) {
    device.arguments += fmt::format(",framesz={}", room_for(mtu_));
    if (!device.argument("blocksz")) device.arguments += fmt::format(",blocksz={}", 32 * room_for(mtu_));
  }
  const uint32_t slot = syntax::number<uint16_t>(*device.argument("framesz")).value_or(0);
  if (slot < 1024 || slot > kJumboRoom) throw Error("framesz is not from 1024 to {}", kJumboRoom);
  if (!device.argument("framecnt"))
    device.arguments += slot > kStandardRoom ? ",framecnt=256" : ",framecnt=1024";
  if (queues > 1 && !device.argument("qpairs")) device.arguments += fmt::format(",qpairs={}", queues);
  settings_ = port_.emplace(unique_name(device.name), device.arguments).configure({.queues = queues});
  mtu_ = std::min(mtu_, slot - kSlack);
  return slot;
}

// Returns the room that a buffer needs.
uint32_t RunningPort::probe(const PortAddress& address, uint16_t queues) {
  with_cure(device_, [&] {
    port_.emplace(device_.is_pci ? device_.name : unique_name(device_.name), device_.arguments,
                  kernels_mac_for(ip_));
  });
  Port::Settings wanted{address.mtu != 0 ? address.mtu : mtu_, queues, address.vlan, device_.is_pci,
                        address.mtu != 0};
  if (!is_kernel_backed(device_) && Bifurcation::is_needed(*port_)) {
    mtu_ = std::min(mtu_, bifurcation_.emplace(device_.text(), *port_, address, queues).interface().mtu);
    wanted = {bifurcation_->port_mtu(), queues, 0, device_.is_pci, true};
  }
  settings_ = with_cure(device_, [&] { return port_->configure(wanted); });
  mtu_ = std::min(mtu_, settings_.mtu);
  return room_for(settings_.mtu);
}

void RunningPort::start() {
  for (size_t queue = 0; queue < pools_.size(); queue++)
    port_->set_up_queue(static_cast<uint16_t>(queue), *pools_[queue]);
  port_->start();
  if (ip_.is_ipv6() && !bifurcation_) port_->listen_to(multicast_mac(solicited_node_group(ip_)));
}

void RunningPort::restart() {
  // It would come back without its isolation.
  if (bifurcation_) throw Error("the kernel shares it");
  port_->reset(mac_);
  port_->configure(settings_);
  start();
}

}  // namespace sluice::dpdk
