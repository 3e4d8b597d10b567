#include "tools/doctor/host.hpp"

#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "base/error.hpp"
#include "driver/host/interfaces.hpp"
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

// What the choice of an interface leaves to be said.
void examine_interfaces(const InterfaceSpec& wanted, Findings& findings) try {
  const std::vector<Interface> interfaces = list_interfaces();
  const Interface chosen = choose_interface(interfaces, wanted);
  std::string others;
  for (const Interface& each : interfaces) {
    if (!each.carrier || each.ip == 0 || each.loopback || each.name == chosen.name) continue;
    others += fmt::format("{}{} ({})", others.empty() ? "" : ", ", each.name, ip_to_string(each.ip));
  }
  if (!chosen.carrier) {
    findings.push_back({Health::kWarning, "interface",
                        fmt::format("{} has no carrier; check its cable and switch port", chosen.name)});
  } else if (chosen.loopback) {
    findings.push_back({Health::kWarning, "interface",
                        "loopback reaches no other host; bring up an interface with an IPv4 address"});
  } else {
    findings.push_back({Health::kOk, "interface",
                        fmt::format("{}, MTU {}{}{}", chosen.name, chosen.mtu,
                                    others.empty() ? "" : "; --driver udp:IFACE can also name ", others)});
  }
} catch (const Error&) {
  return;  // the driver's line has said why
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
  const InterfaceSpec wanted = parse_driver_spec(settings.driver.spec).interface;
  const bool is_named = !wanted.name.empty() || wanted.subnet;
  const std::string where = is_named ? settings.driver.spec.substr(settings.driver.spec.find(':')) : "";
  examine_interfaces(wanted, findings);
  offer("udp", "udp" + where);
  findings.push_back(attempt("udp buffers", Health::kWarning, check_udp_buffers));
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
