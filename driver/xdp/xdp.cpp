// The xdp: driver, on every queue of an interface that the kernel goes on using.
//
// Frames for a bond arrive on its members, so each of those gets a filter and sockets. Frames leave through
// the bond itself, which knows the members that work.
#include <linux/ethtool.h>
#include <net/ethernet.h>

#include <deque>
#include <thread>

#include "base/clock.hpp"
#include "driver/bypass/udp_ports.hpp"
#include "driver/host/fabric.hpp"
#include "driver/host/privileges.hpp"
#include "driver/host/unix_socket.hpp"
#include "driver/module.hpp"
#include "driver/xdp/filter.hpp"
#include "driver/xdp/queue.hpp"

namespace sluice::xdp {
namespace {

// The kernel frees the queues of a process a moment after its end.
constexpr Duration kLongestRelease = 2s;

struct Nic {
  Interface link;
  uint32_t queues = 1;
};

// An interface, and the NICs on which its frames arrive.
struct Links {
  Interface upper;
  bool is_bond = false;
  std::vector<Nic> nics;
  uint32_t queues = 0;  // of them all
};

Links links_of(const DriverOptions& options) {
  const std::vector<Interface> all = list_interfaces();
  Links links{choose_interface(all, parse_driver_spec(options.spec).interface)};
  examine_link(links.upper);
  const auto members = bond_members(links.upper.name);
  links.is_bond = members.has_value();
  for (const std::string& name : members.value_or(std::vector{links.upper.name})) {
    const auto link = std::ranges::find(all, name, &Interface::name);
    if (link == all.end()) continue;
    ethtool_channels channels{.cmd = ETHTOOL_GCHANNELS};
    ask_ethtool(name, &channels);
    links.queues +=
        links.nics.emplace_back(Nic{*link, std::max(1U, channels.combined_count + channels.rx_count)}).queues;
  }
  return links;
}

void check_host(const Links& links, uint16_t cores) {
  const Interface& interface = links.upper;
  if (interface.loopback) throw Error("xdp cannot run on loopback; name an Ethernet interface, or use udp");
  if (links.nics.empty())
    throw Error("the bond {0} has no member; run \"ip link set NIC master {0}\"", interface.name);
  const bool may_load = has_capability(kCapBpf) || has_capability(CAP_SYS_ADMIN);
  if (!may_load || !has_capability(CAP_NET_ADMIN) || !has_capability(CAP_NET_RAW)) {
    throw Error(
        "xdp:{0} needs CAP_NET_ADMIN, CAP_NET_RAW and CAP_BPF; have root run \"sluice nic --driver "
        "xdp:{0}\", and use --driver nic",
        interface.name);
  }
  if (links.queues < cores) {
    throw Error(
        "{} cores need a queue each, and {} has {}; run \"ethtool -L {} combined {}\", or give fewer cores",
        cores, interface.name, links.queues, links.nics.front().link.name, cores);
  }
  require_locked_memory(links.queues * Socket::Shape{.mtu = interface.mtu, .receives = true}.memory() +
                            cores * Socket::Shape{.mtu = interface.mtu, .sends = true}.memory(),
                        "xdp:" + interface.name);
}

// A kernel that does not know jumbo frames refuses their flag before it looks for the interface.
uint32_t usable_mtu(const Interface& interface) {
  const uint32_t mtu = std::min(interface.mtu, kMaxMtu);
  if (mtu <= kLargestMtuInOneChunk) return mtu;
  const bool has_jumbo_frames =
      Filter::can_take_jumbo_frames() && Socket({.mtu = mtu, .sends = true}).bind(0, 0) == ENODEV;
  return has_jumbo_frames ? mtu : kLargestMtuInOneChunk;
}

std::unique_ptr<Socket> open_socket(Socket::Shape shape, const Interface& link, uint32_t queue) {
  auto socket = std::make_unique<Socket>(shape);
  for (const Time start = steady_now();; std::this_thread::sleep_for(5ms)) {
    const int error = socket->bind(link.index, queue);
    if (error == 0) return socket;
    if (error == EBUSY && steady_now() - start < kLongestRelease) continue;
    throw Error(
        "AF_XDP cannot take queue {} of {}: {}; end any other user of its queues, or try \"ethtool -L {} "
        "combined 4\"",
        queue, link.name, error_text(error), link.name);
  }
}

class XdpDevice final : public EthernetDevice {
 public:
  XdpDevice(const Links& links, const DriverOptions& options, Descriptor claim)
      : claim_(std::move(claim)), mtu_(usable_mtu(links.upper)) {
    const Interface& interface = links.upper;
    info_ = {.name = "xdp:" + interface.name,
             .layer = Layer::kEthernet,
             .local = {.ip = interface.ip},
             .max_packet = mtu_ + ETH_HLEN,
             .accepts_gso = false,
             .sends_by_system_call = true,
             .queues = options.queues,
             .prefix_length = interface.prefix_length,
             .megabits = interface.megabits,
             .numa_node = interface.numa_node,
             .mac = interface.mac};
    ports_ = hold_udp_ports(info_, options);
    queues_.assign(
        options.queues,
        {.interface = interface.index, .is_bond = links.is_bond, .traffic_class = options.traffic_class});
    for (const Nic& nic : links.nics) add_receivers(nic, links.is_bond);
    for (uint32_t index = 0; links.is_bond && index < queues_.size(); index++)
      queues_[index].sender =
          sockets_.emplace_back(open_socket({.mtu = mtu_, .sends = true}, interface, index)).get();
    for (Filter& filter : filters_) filter.attach();
    if (!options.is_shared) listen_on(static_cast<uint16_t>(info_.local.port));
  }

  const DeviceInfo& info() const override { return info_; }

  void listen_on(uint16_t port) override {
    for (const Filter& filter : filters_) filter.take({info_.local.ip, port});
  }
  void stop_listening_on(uint16_t port) override {
    for (const Filter& filter : filters_) filter.give_back(port);
  }

  void collect_counters(Counters& counters) override {
    uint64_t overflows = 0;
    for (const auto& socket : sockets_) overflows += socket->overflows();
    counters.drop_rx_overflow += overflows - std::exchange(counted_overflows_, overflows);
  }

 private:
  // The NIC's queues are dealt out to ours in turn.
  void add_receivers(const Nic& nic, bool is_member) {
    const Filter& filter = filters_.emplace_back(nic.link, mtu_ > kLargestMtuInOneChunk);
    for (uint32_t index = 0; index < nic.queues; index++) {
      XdpQueue::Parts& queue = queues_[sockets_.size() % queues_.size()];
      const bool sends = !is_member && queue.sender == nullptr;
      Socket& socket = *sockets_.emplace_back(open_socket({mtu_, true, sends}, nic.link, index));
      filter.set_socket(index, socket.fd());
      queue.receivers.push_back(&socket);
      if (sends) queue.sender = &socket;
      info_.poll_descriptors.push_back(socket.fd());
    }
  }

  std::unique_ptr<Queue> make_queue(Counters& counters) override {
    return std::make_unique<XdpQueue>(info_, queues_[opened_queues()], counters);
  }

  Descriptor claim_;
  uint32_t mtu_;
  DeviceInfo info_;
  std::vector<UdpSocket> ports_;
  std::vector<std::unique_ptr<Socket>> sockets_;
  std::deque<Filter> filters_;
  std::vector<XdpQueue::Parts> queues_;
  uint64_t counted_overflows_ = 0;
};

std::string claim_on(const Interface& interface) { return fmt::format("sluice-xdp-{}", interface.index); }

}  // namespace
}  // namespace sluice::xdp

void sluice_check_driver(const sluice::DriverOptions& options, std::string& found) {
  using namespace sluice;
  const xdp::Links links = xdp::links_of(options);
  xdp::check_host(links, options.queues);
  found = fmt::format("xdp:{} at {} is {}", links.upper.name, to_string(links.upper.ip),
                      use_of(xdp::claim_on(links.upper)));
  if (links.is_bond) {
    found += "; it is a bond of";
    for (const xdp::Nic& nic : links.nics) found += " " + nic.link.name;
  }
  if (xdp::usable_mtu(links.upper) < std::min(links.upper.mtu, kMaxMtu)) {
    found += fmt::format(
        "; jumbo frames need Linux 6.6 and libbpf 1.0, so most NICs want \"ip link set {} mtu {}\"",
        links.upper.name, xdp::kLargestMtuInOneChunk);
  }
}

sluice::Device* sluice_open_device(const sluice::DriverOptions& options) {
  using namespace sluice;
  const xdp::Links links = xdp::links_of(options);
  xdp::check_host(links, options.queues);
  Descriptor claim = claim_name(xdp::claim_on(links.upper));
  if (!claim) {
    throw Error(
        "another process has xdp:{0}, which serves only one; for several ranks on a host, run \"sluice nic "
        "--driver xdp:{0}\" and use --driver nic; \"ss -xap src @{1}\" shows the process",
        links.upper.name, xdp::claim_on(links.upper));
  }
  return new xdp::XdpDevice(links, options, std::move(claim));
}
