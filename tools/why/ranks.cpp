#include "tools/why/ranks.hpp"

#include <algorithm>
#include <set>

namespace sluice::tools {
namespace {

uint64_t messages_of(const Snapshot& endpoint) {
  return endpoint.count("tx_messages") + endpoint.count("rx_messages");
}

Operations likely_waits(const Snapshot& report) {
  Operations waits;
  const bool in_collective = std::ranges::any_of(report.waits, &OperationSnapshot::is_collective);
  for (const OperationSnapshot& each : report.waits) {
    // A receive from any rank is the usual one to keep posted, so it counts only as the newest.
    if (in_collective ? each.is_collective : !each.is_for_any_peer() || waits.empty()) waits.push_back(&each);
  }
  return waits;
}

}  // namespace

bool Rank::has_closed() const {
  return report != nullptr ? report->state == "closed" || report->state.empty()
                           : absentee->absence == "closed";
}

bool Rank::is_blocked() const {
  return report != nullptr && report->state == "in_mpi" && report->stands_still();
}

double Rank::waited_seconds() const {
  if (report == nullptr) return 0;
  return std::max(report->quiet_seconds, waits.empty() ? 0 : waits.front()->seconds);
}

Ranks::Ranks(const Snapshots& job) {
  std::map<uint64_t, Rank> by_number;
  for (const Absentee& each : job.absentees) {
    if (each.rank)
      by_number[*each.rank] = {*each.rank, each.host.empty() ? each.address : each.host, nullptr, &each};
  }
  for (const Snapshot& each : job.endpoints) {
    if (!each.rank) continue;
    Rank& rank = by_number[*each.rank];
    if (rank.report == nullptr || messages_of(each) > messages_of(*rank.report))
      rank = {.number = *each.rank, .host = each.host, .report = &each, .waits = likely_waits(each)};
  }
  // The rank that asked may never have met one that is absent.
  for (const Snapshot& each : job.endpoints) {
    for (const PeerSnapshot& peer : each.peers) {
      const auto known = peer.rank && !peer.host.empty() ? by_number.find(*peer.rank) : by_number.end();
      if (known != by_number.end() && known->second.report == nullptr) known->second.host = peer.host;
    }
  }
  std::map<std::string, size_t> on_host;
  for (const auto& [_, rank] : by_number) on_host[rank.host]++;
  for (auto& [_, rank] : by_number) {
    rank.has_neighbours = on_host[rank.host] > 1;
    ranks_.push_back(std::move(rank));
  }
}

const Rank* Ranks::find(std::optional<uint64_t> number) const {
  if (!number) return nullptr;
  const auto found = std::ranges::lower_bound(ranks_, *number, {}, &Rank::number);
  return found != ranks_.end() && found->number == *number ? &*found : nullptr;
}

size_t Ranks::count_hosts() const {
  std::set<std::string_view> hosts;
  for (const Rank& rank : ranks_) hosts.insert(rank.host);
  return hosts.size();
}

}  // namespace sluice::tools
