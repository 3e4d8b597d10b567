#include "tools/doctor/host.hpp"

#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "base/error.hpp"
#include "driver/conf/site_default.hpp"
#include "driver/host/fabric.hpp"
#include "driver/host/shared_region.hpp"
#include "driver/open.hpp"
#include "driver/shm/bootstrap_socket.hpp"
#include "driver/udp/udp.hpp"

namespace sluice::tools {
namespace {

// `check` describes what works, or throws the Error that a job would get.
template <class Check>
Finding attempt(const std::string& subject, Health otherwise, Check check) try {
  return {Health::kOk, subject, check()};
} catch (const Error& error) {
  return {otherwise, subject, error.what()};
}

Finding examine_driver(const std::string& subject, DriverOptions options, Health otherwise) {
  // A range may have just one port for each rank of a job that is starting.
  options.ports.reset();
  return attempt(subject, otherwise, [&] { return check_driver(options); });
}

std::set<std::string> ethernet_devices() {
  constexpr std::string_view kEthernetClass = "0x0200";
  std::set<std::string> addresses;
  std::error_code no_bus;
  for (const auto& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", no_bus)) {
    std::string code;
    std::ifstream(device.path() / "class") >> code;
    if (code.starts_with(kEthernetClass)) addresses.insert(device.path().filename());
  }
  return addresses;
}

// The driver's own line tells of a fault in the site's file.
std::string spec_in_effect(const std::string& spec) try {
  return with_site_default(spec);
} catch (const Error&) {
  return spec;
}

std::string describe(const Interface& link) {
  const std::string speed = link.megabits > 0 ? fmt::format(", {:g} Gb/s", link.megabits / 1e3) : "";
  return fmt::format("{} ({}){}, MTU {}", link.name, to_string(link.ip), speed, link.mtu);
}

// With its defaults, the kernel answers ARP for one interface on another, and may then drop what arrives
// there.
void examine_shared_subnets(std::span<const Interface> rails, Findings& findings) {
  for (const Interface& rail : rails) {
    const auto is_beside = [&](const Interface& other) {
      return other.name != rail.name && !rail.ip.is_ipv6() &&
             Subnet{rail.ip, rail.prefix_length}.contains(other.ip);
    };
    const auto setting = [&](const std::string& interface) {
      int value = 0;
      std::ifstream("/proc/sys/net/ipv4/conf/" + interface + "/arp_ignore") >> value;
      return value;
    };
    if (std::ranges::none_of(rails, is_beside) || setting("all") > 0 || setting(rail.name) > 0) continue;
    findings.push_back(
        {Health::kWarning, "rails",
         fmt::format(
             "{} shares its subnet with another rail, so one NIC may get the traffic of both; run \"sysctl "
             "net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2 "
             "net.ipv4.conf.all.rp_filter=2\"",
             rail.name)});
    return;
  }
}

// What the choice of interfaces leaves to be said. Returns the first.
std::optional<Interface> examine_interfaces(const std::string& spec, Findings& findings) try {
  const std::vector<Interface> interfaces = list_interfaces();
  std::vector<Interface> chosen;
  for (const std::string& rail : split_rails(spec)) {
    const InterfaceSpec wanted = parse_driver_spec(rail).interface;
    if (wanted.is_named()) examine_link(chosen.emplace_back(choose_interface(interfaces, wanted)));
  }
  examine_shared_subnets(chosen, findings);
  std::string spares;
  if (chosen.empty()) {
    chosen = interfaces_to_offer(interfaces);
    for (const Interface& each : std::span(chosen).subspan(1))
      spares += (spares.empty() ? "; where that fails, " : ", then ") +
                fmt::format("{} ({})", each.name, to_string(each.ip));
    chosen.resize(1);
  }
  for (const Interface& each : chosen) {
    if (!each.carrier) {
      findings.push_back({Health::kWarning, "interface",
                          fmt::format("{} has no carrier; check its cable and switch port", each.name)});
    } else if (each.ip.is_loopback()) {
      findings.push_back({Health::kWarning, "interface",
                          "loopback reaches no other host; bring up an interface with an IP address"});
    } else {
      findings.push_back({Health::kOk, "interface", describe(each) + spares});
    }
  }
  return chosen.front();
} catch (const Error&) {
  return std::nullopt;  // the driver's line has said why
}

std::string check_shared_memory() {
  constexpr size_t kSize = 1 << 20;
  shm::describe_host();
  Counters unused;
  const shm::BootstrapSocket socket(getpid(), unused);
  const SharedRegion region(make_shared_memory("sluice-doctor", kSize), kSize);
  return "ranks of this host can share rings";
}

// A child reads its parent, which takes the same rights as one rank reading another.
std::string check_one_copy() {
  const uint64_t word = 1;
  const auto address = reinterpret_cast<uintptr_t>(&word);
  const shm::ProcessMemory parent(getpid(), {address, word});
  const pid_t child = fork();
  if (child == 0) {
    std::byte copy{};
    _exit(parent.read(address, {&copy, 1}) ? 0 : 1);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) {
    throw Error("cannot start a process to try it: {}; check \"ulimit -u\"", error_text());
  }
  if (status == 0) return "a rank can copy large messages straight out of another";
  throw Error(
      "one rank may not read another's memory, so large messages on this host are copied twice; run \"sysctl "
      "kernel.yama.ptrace_scope=0\", or let the container call process_vm_readv");
}

}  // namespace

Findings examine_host(const Settings& settings) {
  // First, while there is no thread of DPDK's to complicate a fork.
  const Finding one_copy = attempt("one-copy", Health::kWarning, check_one_copy);

  Findings findings{examine_driver("job's driver", settings.driver, Health::kFailed)};
  const auto offer = [&](const std::string& subject, const std::string& spec) {
    findings.push_back(examine_driver(subject, {.spec = spec}, Health::kUnavailable));
  };
  // udp and xdp are tried on the interface that the job's driver names.
  const std::string spec = spec_in_effect(settings.driver.spec);
  const std::string where = parse_driver_spec(spec).interface.is_named() ? spec.substr(spec.find(':')) : "";
  const std::optional<Interface> link = examine_interfaces(spec, findings);
  offer("udp", "udp" + where);
  findings.push_back(attempt("udp buffers", Health::kWarning, check_udp_buffers));
  examine_large_jobs(link, findings);
  offer("xdp", "xdp" + where);
  for (const char* name : {"nic", "verbs", "memif"}) offer(name, name);
  const std::set<std::string> devices = ethernet_devices();
  for (const std::string& address : devices) offer("dpdk", "dpdk:" + address);
  if (devices.empty())
    findings.push_back({Health::kUnavailable, "dpdk", "this host has no PCI Ethernet device"});

  findings.push_back(
      attempt("shm", settings.shm ? Health::kFailed : Health::kUnavailable, check_shared_memory));
  findings.push_back(one_copy);
  return findings;
}

}  // namespace sluice::tools
