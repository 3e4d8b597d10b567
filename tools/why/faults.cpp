// Causes that lie in processes and links, not in the program.

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "stack/transport/loss_meter.hpp"
#include "tools/why/cause.hpp"
#include "tools/why/phrases.hpp"

namespace sluice::tools {
namespace {

struct Link {
  const Rank* from;
  const PeerSnapshot* to;
  double weight;
};

// With the greatest weight first. A link of weight 0 is left out.
template <class Weigh>
std::vector<Link> links_by(const Ranks& ranks, Weigh weigh) {
  std::vector<Link> links;
  for (const Rank& rank : ranks.all()) {
    if (rank.report == nullptr) continue;
    for (const PeerSnapshot& peer : rank.report->peers) {
      if (const double weight = weigh(rank, peer); weight > 0) links.push_back({&rank, &peer, weight});
    }
  }
  std::ranges::stable_sort(links, std::greater(), &Link::weight);
  return links;
}

std::string ends_text(const Ranks& ranks, const Link& link) {
  return fmt::format("from {} to {}", who(ranks, RankList{link.from->number}), who(*link.to));
}

RankList ends_of(const Link& link) {
  return link.to->rank ? RankList{link.from->number, *link.to->rank} : RankList{link.from->number};
}

// One host at an end of them all points to its NIC or its cable.
std::string others_text(const std::vector<Link>& links) {
  if (links.size() == 1) return "";
  std::vector<std::string> common;
  for (const std::string& host : std::set{links.front().from->host, links.front().to->host}) {
    if (std::ranges::all_of(
            links, [&](const Link& link) { return link.from->host == host || link.to->host == host; }))
      common.push_back(host);
  }
  const std::string where = common.empty()       ? ""
                            : common.size() == 1 ? ", all to or from " + common.front()
                                                 : " between these hosts";
  return fmt::format("; likewise {}{}", counted(links.size() - 1, "more link{}"), where);
}

// Whether `rank` has had no answer from `peer` for long.
bool misses(const Rank* rank, const Rank& peer) {
  return rank != nullptr && rank->report != nullptr &&
         std::ranges::any_of(rank->report->peers, [&](const PeerSnapshot& link) {
           return link.rank == peer.number && link.is_stalled();
         });
}

std::vector<Link> lost_links(const Ranks& ranks) {
  return links_by(ranks, [](const Rank&, const PeerSnapshot& peer) {
    return peer.state == "lost" && peer.rank ? 1.0 : 0;
  });
}

RankList far_ends(const std::vector<Link>& links) {
  std::set<uint64_t> ends;
  for (const Link& link : links) ends.insert(link.to->rank.value_or(0));
  return {ends.begin(), ends.end()};
}

RankList near_ends(const std::vector<Link>& links) {
  RankList ends;
  for (const Link& link : links) ends.push_back(link.from->number);
  return ends;
}

// A fault-tolerant job goes on without a rank that it has lost, so that one does not count.
RankList absent(const Ranks& ranks, std::string_view absence, const RankList& lost) {
  return ranks.such_that([&](const Rank& rank) {
    return rank.report == nullptr && rank.absentee->absence == absence &&
           !std::ranges::binary_search(lost, rank.number);
  });
}

std::string waiters_text(const Ranks& ranks, const RankList& awaited) {
  const RankList waiters = ranks.such_that([&](const Rank& rank) {
    return rank.is_blocked() && std::ranges::any_of(rank.waits, [&](const OperationSnapshot* wait) {
             return wait->rank && std::ranges::binary_search(awaited, *wait->rank);
           });
  });
  if (waiters.empty()) return "";
  return fmt::format(", and {} {} for {}", who(ranks, waiters), agreeing(waiters, "waits", "wait"),
                     agreeing(awaited, "it", "them"));
}

}  // namespace

Causes find_outages(const Ranks& ranks, bool from_files) {
  Causes causes;
  const RankList lost = far_ends(lost_links(ranks));
  for (const char* absence : {"ended", "stopped", "in_debugger"}) {
    const RankList list = absent(ranks, absence, lost);
    if (list.empty()) continue;
    const std::string what = doing_text(ranks, *ranks.find(list.front()), list.size() > 1);
    causes.push_back(
        {"stuck", absence, fmt::format("{} {}{}", who(ranks, list), what, waiters_text(ranks, list)), list});
  }
  if (const RankList list = absent(ranks, "silent", lost); !list.empty()) {
    causes.push_back(
        {"stuck", "unreachable",
         fmt::format("nothing comes from {}{}; either the link is cut, or the host is down, or every "
                     "rank there is stopped",
                     who(ranks, list), waiters_text(ranks, list)),
         list});
  }
  const std::vector<Link> cut = links_by(ranks, [&](const Rank& from, const PeerSnapshot& peer) {
    const Rank* end = ranks.find(peer.rank);
    const bool is_explained = from_files ? !misses(end, from) : end != nullptr && end->report == nullptr;
    return peer.is_stalled() && peer.state != "lost" && !is_explained ? peer.stalled_seconds : 0;
  });
  if (!cut.empty()) {
    const Link& link = cut.front();
    causes.push_back(
        {"stuck", "cut_link",
         fmt::format("the link {} ({}) is cut: nothing has crossed it for {}{}", ends_text(ranks, link),
                     link.to->address, seconds_text(link.weight), others_text(cut)),
         ends_of(link)});
  }
  return causes;
}

Causes find_lost_peers(const Ranks& ranks, bool from_files) {
  if (const std::vector<Link> lost = lost_links(ranks); !lost.empty()) {
    return {{"failed", "lost_peer",
             fmt::format("{} lost {}; the job's own output says why", who(ranks, near_ends(lost)),
                         who(ranks, far_ends(lost))),
             far_ends(lost)}};
  }
  const std::vector<Link> silent = links_by(ranks, [&](const Rank& from, const PeerSnapshot& peer) {
    return from_files && peer.rank && peer.is_stalled() && !misses(ranks.find(peer.rank), from) ? 1.0 : 0;
  });
  if (silent.empty()) return {};
  return {{"stuck", "unreachable",
           fmt::format("{} stopped answering {}, as when stopped, killed or cut off",
                       who(ranks, far_ends(silent)), who(ranks, near_ends(silent))),
           far_ends(silent)}};
}

Causes find_bad_links(const Ranks& ranks, bool over_whole_job) {
  Causes causes;
  const std::vector<Link> lossy = links_by(ranks, [&](const Rank&, const PeerSnapshot& peer) {
    const transport::Loss recent{peer.recent_retransmits, peer.recent_tx_frames};
    const transport::Loss whole{peer.retransmits, peer.tx_frames};
    return over_whole_job && whole.is_heavy() ? whole.share() : recent.is_heavy() ? recent.share() : 0;
  });
  if (!lossy.empty()) {
    const Link& link = lossy.front();
    causes.push_back({"slow", "lossy_link",
                      fmt::format("the link {} ({}) loses packets: {} are resent{}", ends_text(ranks, link),
                                  link.to->address, percent_text(link.weight), others_text(lossy)),
                      ends_of(link)});
  }
  const std::vector<Link> lame = links_by(ranks, [](const Rank&, const PeerSnapshot& peer) {
    return peer.has_silent_path() && !peer.is_stalled() ? 1.0 : 0;
  });
  if (!lame.empty()) {
    const Link& link = lame.front();
    const PathSnapshot& path = *std::ranges::find(link.to->paths, "silent", &PathSnapshot::state);
    causes.push_back({"slow", "silent_path",
                      fmt::format("the link {} has lost its path from {} to {}{}", ends_text(ranks, link),
                                  path.from, path.to, others_text(lame)),
                      ends_of(link)});
  }
  return causes;
}

}  // namespace sluice::tools
