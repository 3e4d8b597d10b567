#include <sys/resource.h>

#include <fstream>
#include <optional>

#include "base/error.hpp"
#include "base/ip/locator.hpp"
#include "driver/host/interfaces.hpp"
#include "tools/cores.hpp"
#include "tools/doctor/host.hpp"

namespace sluice::tools {
namespace {

// Only the first network namespace shows some of these.
std::optional<uint64_t> kernel_setting(const std::string& path) {
  uint64_t value = 0;
  return std::ifstream("/proc/sys/net/" + path) >> value ? std::optional(value) : std::nullopt;
}

// The table is full at gc_thresh3, and a host without an entry cannot be reached.
void examine_neighbours(const Interface& link, Findings& findings) {
  const std::string version = link.ip.is_ipv6() ? "ipv6" : "ipv4";
  const std::optional<uint64_t> most = kernel_setting(version + "/neigh/default/gc_thresh3");
  if (!most) return;
  const uint64_t on_link = uint64_t{1}
                           << std::min<size_t>(8 * link.ip.on_wire().size() - link.prefix_length, 16);
  if (on_link <= *most) {
    findings.push_back({Health::kOk, "neighbours",
                        fmt::format("the kernel has room for every host in the subnet of {}", link.name)});
    return;
  }
  findings.push_back(
      {Health::kWarning, "neighbours",
       fmt::format("the kernel has room for {0} hosts, and the subnet of {1} for more; for a larger job, run "
                   "\"sysctl net.{2}.neigh.default.gc_thresh2={3} net.{2}.neigh.default.gc_thresh3={3}\"",
                   *most, link.name, version, on_link)});
}

// A stateful firewall keeps an entry for each pair of ranks that talk, and drops what finds no room.
void examine_conntrack(size_t ranks_here, Findings& findings) {
  constexpr uint64_t kLargeJob = 10'000;
  const std::optional<uint64_t> most = kernel_setting("netfilter/nf_conntrack_max");
  if (kernel_setting("netfilter/nf_conntrack_count").value_or(0) == 0 || !most) {
    findings.push_back({Health::kOk, "conntrack", "no firewall tracks connections here"});
    return;
  }
  const uint64_t ranks = *most / ranks_here;
  std::string text =
      fmt::format("with {} ranks here on udp, its table holds an all-to-all of {} ranks", ranks_here, ranks);
  if (ranks < kLargeJob) {
    text += fmt::format(
        "; for more, run \"sysctl net.netfilter.nf_conntrack_max={}\", or give the job's --ports a notrack "
        "rule",
        2 * kLargeJob * ranks_here);
  }
  findings.push_back({ranks < kLargeJob ? Health::kWarning : Health::kOk, "conntrack", text});
}

// A rank has a socket for each source port, and one for each other rank of its host. The launcher and the
// program need theirs too.
void examine_descriptors(size_t ranks_here, Findings& findings) {
  constexpr size_t kOfOthers = 256;
  const size_t needed = kOfOthers + 2 * kMaxSourcePorts + 4 * ranks_here;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_cur >= needed) {
    findings.push_back(
        {Health::kOk, "descriptors", fmt::format("enough for a rank on each of {} CPUs", ranks_here)});
    return;
  }
  findings.push_back(
      {Health::kWarning, "descriptors",
       fmt::format("a process may open {}, and a rank on each of {} CPUs may need {}; run \"ulimit -n {}\"",
                   files.rlim_cur, ranks_here, needed, std::bit_ceil(2 * needed))});
}

}  // namespace

void examine_large_jobs(const std::optional<Interface>& link, Findings& findings) {
  const size_t ranks_here = allowed_cores().size();
  if (link && !link->loopback) examine_neighbours(*link, findings);
  examine_conntrack(ranks_here, findings);
  examine_descriptors(ranks_here, findings);
}

}  // namespace sluice::tools
