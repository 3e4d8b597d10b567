#include "tools/doctor/pairs.hpp"

#include <algorithm>
#include <random>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/subnet.hpp"
#include "stack/host/datagram_port.hpp"
#include "tools/doctor/prober.hpp"

namespace sluice::tools {
namespace {

constexpr size_t kMaxLines = 100;

struct Host {
  std::string name;
  size_t rank = 0;  // its lowest, which speaks for it
  SocketAddress address;
  uint32_t max_packet = 0;  // 0 if its driver has not started
  uint64_t nonce = 0;
  std::string driver;  // its name, or why it has not started

  std::string title() const { return fmt::format("{} ({})", name, ip_to_string(address.ip)); }
};

// By sender, then receiver.
using Paths = std::vector<std::vector<Path>>;

std::vector<Host> hosts_of(const Words& name_by_rank) {
  std::vector<Host> hosts;
  std::set<std::string_view> seen;
  for (size_t rank = 0; rank < name_by_rank.size(); ++rank) {
    if (seen.insert(name_by_rank[rank]).second) hosts.push_back({as_text(name_by_rank[rank]), rank});
  }
  return hosts;
}

std::string introduction(const DeviceInfo& info) {
  std::random_device random;
  return fmt::format("{} {} {} {} {}", info.local.ip, info.local.port, info.max_packet, random(), info.name);
}

void read_introduction(const std::string& text, Host& host) {
  std::istringstream in(text);
  in >> host.address.ip >> host.address.port >> host.max_packet >> host.nonce >> std::ws;
  std::getline(in, host.driver);
  host.driver = as_text(host.driver);
}

// Loopback, or a container bridge, would lead back to the sender's own host.
bool can_test(const Host& from, const Host& to) {
  return from.max_packet != 0 && to.max_packet != 0 && from.address.ip != to.address.ip &&
         !is_loopback(from.address.ip) && !is_loopback(to.address.ip);
}

std::vector<Path> paths_from(const Host& from, const std::vector<Host>& hosts) {
  std::vector<Path> paths;
  paths.reserve(hosts.size());
  for (const Host& to : hosts) {
    paths.push_back(can_test(from, to) ? Path{to.address, std::min(from.max_packet, to.max_packet)} : Path{});
  }
  return paths;
}

std::string results_of(const Prober& prober, size_t hosts) {
  std::string text;
  for (size_t host = 0; host < hosts; ++host) {
    const Path& path = prober.path(host);
    text += fmt::format("{:d} {} {:d} {} {} ", path.heard, path.largest, path.settled, path.samples_sent,
                        path.samples_answered);
  }
  return text;
}

void read_results(const std::string& text, std::vector<Path>& paths) {
  std::istringstream in(text);
  for (Path& path : paths) {
    in >> path.heard >> path.largest >> path.settled >> path.samples_sent >> path.samples_answered;
  }
}

// One way of a path on which something passes both ways.
std::optional<Finding> judge(const std::string& subject, const Path& path) {
  if (!path.settled) {
    return Finding{Health::kFailed, subject, "too few answers came in time; look for heavy loss or load"};
  }
  if (path.largest < path.full_size) {
    return Finding{
        Health::kFailed, subject,
        fmt::format("packets pass only up to {} bytes, though both interfaces take {}; raise the MTU "
                    "of the switches between them by {}",
                    path.largest, path.full_size, path.full_size - path.largest)};
  }
  if (path.samples_answered >= path.samples_sent) return std::nullopt;
  return Finding{
      Health::kWarning, subject,
      fmt::format("{} of {} full-size packets got no answer; check cables and the switch's error counts",
                  path.samples_sent - path.samples_answered, path.samples_sent)};
}

void judge_pair(const Host& one, const Host& other, const Path& forth, const Path& back, Findings& findings) {
  const std::string both = one.title() + " <-> " + other.title();
  const std::string there = one.title() + " -> " + other.title();
  const std::string home = other.title() + " -> " + one.title();
  if (!can_test(one, other)) {
    findings.push_back(
        {Health::kFailed, both,
         "these addresses cannot reach each other; name the cluster's interface, as in --driver "
         "udp:eth1"});
  } else if (!forth.heard || !back.heard) {
    findings.push_back({Health::kFailed,
                        forth.heard  ? there
                        : back.heard ? home
                                     : both,
                        "nothing arrives; check the cables, VLANs, routes and firewalls (see --ports)"});
  } else {
    for (const auto& finding : {judge(there, forth), judge(home, back)}) {
      if (finding) findings.push_back(*finding);
    }
  }
}

Findings judge_hosts(const std::vector<Host>& hosts) {
  Findings findings;
  const Host& widest = *std::ranges::max_element(hosts, {}, &Host::max_packet);
  for (const Host& host : hosts) {
    if (host.max_packet == 0) {
      findings.push_back({Health::kFailed, host.name, host.driver});
    } else if (host.max_packet < widest.max_packet) {
      findings.push_back({Health::kWarning, host.title(),
                          fmt::format("{} takes packets of {} bytes, and {} takes {}; give all the same MTU",
                                      host.driver, host.max_packet, widest.name, widest.max_packet)});
    }
  }
  return findings;
}

Findings judge_all(const std::vector<Host>& hosts, const Paths& paths) {
  Findings findings = judge_hosts(hosts);
  size_t passed = 0;
  uint32_t size = UINT32_MAX;
  for (size_t i = 0; i < hosts.size(); ++i) {
    for (size_t j = i + 1; j < hosts.size(); ++j) {
      if (hosts[i].max_packet == 0 || hosts[j].max_packet == 0) continue;
      const size_t before = findings.size();
      judge_pair(hosts[i], hosts[j], paths[i][j], paths[j][i], findings);
      if (findings.size() != before) continue;
      ++passed;
      size = std::min(size, paths[i][j].full_size);
    }
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::health);
  const Health health = findings.empty() ? Health::kOk : findings.front().health;
  if (findings.size() > kMaxLines) {
    findings[kMaxLines] = {findings[kMaxLines].health, "more",
                           counted(findings.size() - kMaxLines, "finding{} not shown")};
    findings.resize(kMaxLines + 1);
  }
  findings.push_back(
      {health, counted(hosts.size(), "host{}"),
       fmt::format("{} of {} passed{}", passed, counted(hosts.size() * (hosts.size() - 1) / 2, "pair{}"),
                   passed == 0 ? "" : fmt::format(", with small packets and {} bytes", size))});
  return findings;
}

}  // namespace

std::optional<Findings> examine_pairs(Launcher& launcher, const Settings& settings) {
  std::vector<Host> hosts = hosts_of(launcher.gather(host_name()));
  if (hosts.size() == 1) return std::nullopt;
  const size_t self = std::ranges::find(hosts, launcher.rank(), &Host::rank) - hosts.begin();

  Counters counters;
  std::optional<DatagramPort> port;
  std::string own;
  try {
    if (self < hosts.size()) own = introduction(port.emplace(settings, counters).info);
  } catch (const Error& error) {
    own = introduction({.name = error.what()});
  }
  const Words introductions = launcher.gather(own);
  for (Host& host : hosts) read_introduction(introductions[host.rank], host);

  std::optional<Prober> prober;
  if (port) prober.emplace(*port->queue, hosts.front().nonce, self, paths_from(hosts[self], hosts)).probe();
  // Whoever is done goes on answering until all are.
  launcher.gather("", prober ? std::function<void()>([&] { prober->serve(); }) : nullptr);
  const Words results = launcher.gather(prober ? results_of(*prober, hosts.size()) : "");
  if (launcher.rank() != 0) return Findings();

  Paths paths;
  for (const Host& host : hosts)
    read_results(results[host.rank], paths.emplace_back(paths_from(host, hosts)));
  return judge_all(hosts, paths);
}

}  // namespace sluice::tools
