#include <sched.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/interfaces.hpp"
#include "stack/nic/daemon.hpp"
#include "stack/stats/stats_file.hpp"
#include "tools/cores.hpp"
#include "tools/option_values.hpp"
#include "tools/process.hpp"

namespace sluice::tools {
namespace {

constexpr unsigned kMaxDscp = 63;
constexpr unsigned kMaxPriority = 7;

std::atomic<bool> stopping = false;
std::atomic<bool> stats_wanted = false;

PortRange parse_client_ports(std::string_view text) {
  const PortRange ports = parse_port_range(text);
  if (ports.first >= nic::Policy::kFirstUnprivilegedPort) return ports;
  throw Error("any user could send from port {}; give ports above 1023", ports.first);
}

std::vector<unsigned> parse_cores(std::string_view text) {
  std::set<unsigned> cores;
  for (const std::string_view item : syntax::split(text, ",")) {
    const auto [before, after] = syntax::cut(item, '-');
    const unsigned first = parse_core(before);
    const unsigned last = parse_number(after.value_or(before), first, CPU_SETSIZE - 1);
    for (unsigned core = first; core <= last; core++) cores.insert(core);
  }
  if (cores.empty() || cores.size() > nic::kMaxCores)
    throw Error("give from 1 to {} cores, as in 3 or 2,3 or 4-7", nic::kMaxCores);
  return {cores.begin(), cores.end()};
}

std::string parse_socket_file(std::string_view text) {
  if (text.empty()) throw Error("give a file, as in /run/sluice-nic/socket");
  return std::filesystem::absolute(text);
}

nic::Policy policy_of(const Arguments& arguments) {
  nic::Policy policy;
  TrafficClass& usual = policy.usual_class;
  with_option(arguments, "--ports", [&](auto text) { policy.ports = parse_client_ports(text); });
  with_option(arguments, "--clients-per-user",
              [&](auto text) { policy.clients_per_user = parse_number(text, 1, UINT16_MAX); });
  with_option(arguments, "--dscp", [&](auto text) { usual.dscp = parse_class_number(text, kMaxDscp); });
  with_option(arguments, "--priority",
              [&](auto text) { usual.priority = parse_class_number(text, kMaxPriority); });
  with_option(arguments, "--allow-dscp",
              [&](auto text) { policy.allowed_dscps = nic::parse_number_set(text, kMaxDscp); });
  with_option(arguments, "--allow-priority",
              [&](auto text) { policy.allowed_priorities = nic::parse_number_set(text, kMaxPriority); });
  return policy;
}

void save_stats(nic::Daemon& daemon, const std::string& file) {
  if (file.empty()) return;
  write_stats(file, stats_text({.driver = daemon.info().name,
                                .address = {.ip = daemon.info().local.ip},
                                .counters = daemon.counters(),
                                .pid = getpid(),
                                .host = host_name()}));
}

// Once there are clients, a full disk is no reason to stop.
void try_to_save_stats(nic::Daemon& daemon, const std::string& file) {
  try {
    save_stats(daemon, file);
  } catch (const Error& error) {
    report(error.what());
  }
}

int serve(const Arguments& arguments) {
  catch_signals({SIGTERM, SIGINT, SIGHUP}, [](int) { stopping = true; });
  catch_signals({SIGUSR1}, [](int) { stats_wanted = true; });
  nic::DaemonOptions options{.policy = policy_of(arguments)};
  std::string stats_file;
  with_option(arguments, "--driver", [&](auto text) { options.driver = text; });
  with_option(arguments, "--stats", [&](auto text) { stats_file = text; });
  if (options.driver.empty())
    throw Error("`sluice nic` needs a device; give --driver xdp:IFACE or dpdk:DEVICE");
  with_option(arguments, "--socket", [&](auto text) { options.socket_file = parse_socket_file(text); });
  // This tries each core, and leaves us where the device's memory is to be near.
  with_option(arguments, "--core", [&](auto text) {
    options.cores = parse_cores(text);
    for (const unsigned core : options.cores) move_to_core(core);
  });

  nic::Daemon daemon(options);
  save_stats(daemon, stats_file);
  std::string addresses;
  for (const Locator& rail : daemon.info().attachment.locators)
    addresses += (addresses.empty() ? "" : " and ") + to_string(rail.socket.ip);
  report(fmt::format("serving {} on {}", addresses, daemon.info().name));
  while (!stopping) {
    daemon.step();
    if (stats_wanted && stats_wanted.exchange(false)) try_to_save_stats(daemon, stats_file);
  }
  try_to_save_stats(daemon, stats_file);
  return 0;
}

}  // namespace

Command nic_command() {
  return {
      .name = "nic",
      .summary = "Share one NIC among all ranks of this host, until SIGTERM",
      .options = {{"--driver", "SPEC", "The device: xdp:IFACE or dpdk:DEVICE; + joins several as rails"},
                  {"--core", "LIST",
                   "Keep to these cores, as in 2,3, and keep polling while ranks are attached"},
                  {"--socket", "FILE",
                   "Listen on this socket too, for containers with a network of their own"},
                  {"--ports", "FIRST-LAST", "Give ranks only these UDP ports"},
                  {"--clients-per-user", "N",
                   "The most endpoints that one user may attach (default 1024, or half of --ports if fewer)"},
                  {"--dscp", "N", "The DSCP of ranks that name none (default 0)"},
                  {"--priority", "N", "The 802.1p priority of ranks that name none (default 0)"},
                  {"--allow-dscp", "LIST", "The DSCPs that a rank may name (default 0-47)"},
                  {"--allow-priority", "LIST", "The priorities that a rank may name (default 0-5)"},
                  {"--stats", "FILE", "Write the counters to FILE at the start, on SIGUSR1 and at the end"}},
      .main = serve};
}

}  // namespace sluice::tools
