#include "tools/doctor/pairs.hpp"

#include <algorithm>
#include <random>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/interfaces.hpp"
#include "stack/core/connection/candidates.hpp"
#include "stack/host/datagram_port.hpp"
#include "tools/doctor/prober.hpp"

namespace sluice::tools {
namespace {

constexpr size_t kMaxLines = 100;

struct Host {
  std::string name;
  size_t rank = 0;                // its lowest, which speaks for it
  std::vector<Locator> locators;  // none if its driver has not started
  bool has_rails = false;
  uint64_t nonce = 0;
  std::string driver;  // its name, or why it has not started

  uint32_t mtu() const { return locators.front().max_packet + udp_overhead(locators.front().socket.ip); }
  std::string title(IpAddress ip) const {
    return fmt::format("{} ({})", name, to_string(ip.is_set() ? ip : locators.front().socket.ip));
  }
};

// By sender, then receiver. Each round tests one path of each pair: the next rail, or else the next that a
// job would try.
using Round = std::vector<std::vector<Path>>;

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
  std::string text =
      fmt::format("{} {:d} {} ", random(), info.attachment.has_rails(), info.attachment.locators.size());
  for (const Locator& each : info.attachment.locators) {
    text += fmt::format("{} {} {} {} {} ", to_string(each.socket), each.megabits, each.max_packet,
                        each.prefix_length, each.flags);
  }
  return text + info.name;
}

SocketAddress read_socket(std::istream& in) {
  std::string word;
  in >> word;
  return parse_socket_address(word).value_or(SocketAddress());
}

void read_introduction(const std::string& text, Host& host) {
  std::istringstream in(text);
  size_t count = 0;
  in >> host.nonce >> host.has_rails >> count;
  host.locators.resize(std::min(count, kMaxLocators));
  for (Locator& each : host.locators) {
    unsigned prefix_length = 0;
    unsigned flags = 0;
    each.socket = read_socket(in);
    in >> each.megabits >> each.max_packet >> prefix_length >> flags;
    each.prefix_length = static_cast<uint8_t>(prefix_length);
    each.flags = static_cast<uint8_t>(flags);
  }
  std::getline(in >> std::ws, host.driver);
  host.driver = as_text(host.driver);
}

Path path_to(const Host& to, const Attachment& own, size_t round, bool has_worked) {
  std::vector<transport::Candidate> candidates = core::candidates_for(own, to.locators);
  if (candidates.empty()) return {};
  // The order of merit depends on the NUMA node.
  if (own.has_rails()) std::ranges::sort(candidates, {}, &transport::Candidate::rail);
  const transport::Candidate& next = candidates[std::min(round, candidates.size() - 1)];
  const IpAddress from = core::local_end(own, next).ip;
  // Loopback, or a container bridge, would lead back to the sender's own host.
  const bool leads_away = from != next.remote.ip && !from.is_loopback() && !next.remote.ip.is_loopback();
  const bool is_wanted = round < candidates.size() && (own.has_rails() || !has_worked);
  return {next.remote, leads_away && is_wanted ? next.max_packet : 0U, next.rail};
}

std::string results_of(const Prober& prober, size_t hosts) {
  std::string text;
  for (size_t host = 0; host < hosts; ++host) {
    const Path& path = prober.path(host);
    text += fmt::format("{} {} {:d} {} {:d} {} {} ", to_string(path.peer), path.full_size, path.heard,
                        path.largest, path.settled, path.samples_sent, path.samples_answered);
  }
  return text;
}

std::vector<Path> read_results(const std::string& text, size_t hosts) {
  std::istringstream in(text);
  std::vector<Path> paths(hosts);
  for (Path& path : paths) {
    path.peer = read_socket(in);
    in >> path.full_size >> path.heard >> path.largest >> path.settled >> path.samples_sent >>
        path.samples_answered;
  }
  return paths;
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

void judge_path(const Host& one, const Host& other, const Path& forth, const Path& back, Findings& findings) {
  const std::string near = one.title(back.peer.ip);
  const std::string far = other.title(forth.peer.ip);
  const std::string both = near + " <-> " + far;
  const std::string there = near + " -> " + far;
  const std::string home = far + " -> " + near;
  if (forth.full_size == 0) {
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

// Returns the size of the largest packets that pass on all paths in use.
uint32_t judge_pair(const std::vector<Host>& hosts, size_t one, size_t other, std::span<const Round> rounds,
                    Findings& findings) {
  uint32_t size = UINT32_MAX;
  const size_t first = findings.size();
  for (const Round& round : rounds) {
    const Path& forth = round[one][other];
    if (forth.full_size == 0 && &round != rounds.data()) break;
    if (!hosts[one].has_rails && forth.largest > 0) {
      for (Finding& better : std::span(findings).subspan(first)) {
        better.health = Health::kWarning;
        better.text += fmt::format("; a job would use {} instead", to_string(forth.peer.ip));
      }
    }
    judge_path(hosts[one], hosts[other], forth, round[other][one], findings);
    size = std::min(size, forth.full_size);
  }
  return size;
}

Findings judge_hosts(const std::vector<Host>& hosts) {
  Findings findings;
  const Host& widest = *std::ranges::max_element(
      hosts, {}, [](const Host& each) { return each.locators.empty() ? 0 : each.mtu(); });
  for (const Host& host : hosts) {
    if (host.locators.empty()) {
      findings.push_back({Health::kFailed, host.name, host.driver});
    } else if (host.mtu() < widest.mtu()) {
      findings.push_back(
          {Health::kWarning, host.title({}),
           fmt::format("{} takes packets of {} bytes, and {} takes {}; give all the same MTU", host.driver,
                       host.locators.front().max_packet, widest.name, widest.locators.front().max_packet)});
    }
  }
  return findings;
}

Findings judge_all(const std::vector<Host>& hosts, std::span<const Round> rounds) {
  Findings findings = judge_hosts(hosts);
  size_t passed = 0;
  uint32_t size = UINT32_MAX;
  for (size_t i = 0; i < hosts.size(); ++i) {
    for (size_t j = i + 1; j < hosts.size(); ++j) {
      if (hosts[i].locators.empty() || hosts[j].locators.empty()) continue;
      const size_t before = findings.size();
      const uint32_t passing = judge_pair(hosts, i, j, rounds, findings);
      if (findings.size() != before) continue;
      ++passed;
      size = std::min(size, passing);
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

  std::vector<Round> rounds(
      std::ranges::max(hosts, {}, [](const Host& each) { return each.locators.size(); }).locators.size());
  std::vector<bool> has_worked(hosts.size());
  for (size_t round = 0; round < rounds.size(); round++) {
    std::optional<Prober> prober;
    if (port) {
      std::vector<Path> paths(hosts.size());
      for (size_t i = 0; i < hosts.size(); i++) {
        if (i != self) paths[i] = path_to(hosts[i], port->info.attachment, round, has_worked[i]);
      }
      prober.emplace(*port->queue, hosts.front().nonce + round, self, paths).probe();
      for (size_t i = 0; i < hosts.size(); i++) has_worked[i] = has_worked[i] || prober->path(i).largest > 0;
    }
    // Whoever is done goes on answering until all are.
    launcher.gather("", prober ? std::function<void()>([&] { prober->serve(); }) : nullptr);
    const Words results = launcher.gather(prober ? results_of(*prober, hosts.size()) : "");
    if (launcher.rank() != 0) continue;
    for (const Host& host : hosts) rounds[round].push_back(read_results(results[host.rank], hosts.size()));
  }
  return launcher.rank() == 0 ? judge_all(hosts, rounds) : Findings();
}

}  // namespace sluice::tools
