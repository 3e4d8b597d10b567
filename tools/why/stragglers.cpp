// Ranks that hold the others up by computing.

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "tools/why/cause.hpp"
#include "tools/why/phrases.hpp"

namespace sluice::tools {
namespace {

// A straggler computes for this share of its time at least, while the median rank waits for that share.
constexpr double kLeastComputing = 0.5;
constexpr double kLeastWaiting = 0.3;

bool is_busy(const Rank& rank) { return rank.report != nullptr && !rank.is_blocked() && !rank.has_closed(); }
bool computes_for_long(const Rank& rank) { return rank.computes() && rank.report->is_quiet(); }

// The busy ranks that blocked ones name.
RankList awaited_by_name(const Ranks& ranks, const RankList& blocked) {
  std::set<uint64_t> awaited;
  for (const uint64_t number : blocked) {
    for (const OperationSnapshot* wait : ranks.find(number)->waits) {
      const Rank* peer = ranks.find(wait->rank);
      if (peer != nullptr && is_busy(*peer)) awaited.insert(peer->number);
    }
  }
  return {awaited.begin(), awaited.end()};
}

// Those in a collective call that the late ranks are not in, and that waits for one of them, perhaps unseen.
RankList gathered_for(const Ranks& ranks, const RankList& late) {
  if (std::ranges::any_of(late, [&](uint64_t number) {
        return !ranks.find(number)->computes() || ranks.find(number)->is_in_collective();
      }))
    return {};
  const auto holds_it_up = [&](const OperationSnapshot* wait) {
    const Rank* peer = ranks.find(wait->rank);
    return peer != nullptr && (std::ranges::binary_search(late, peer->number) ||
                               (peer->waits.empty() && peer->may_move_unseen()));
  };
  const auto first = std::ranges::find_if(ranks.all(), [&](const Rank& rank) {
    return rank.is_blocked_in_collective() && std::ranges::any_of(rank.waits, holds_it_up);
  });
  if (first == ranks.all().end()) return {};
  return ranks.such_that([&](const Rank& rank) {
    return rank.is_blocked_in_collective() &&
           rank.waits.front()->communicator == first->waits.front()->communicator;
  });
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

}  // namespace

Causes find_late_ranks(const Ranks& ranks) {
  const RankList blocked = ranks.such_that(&Rank::is_blocked);
  RankList late = awaited_by_name(ranks, blocked);
  // A rank that hands out work may well wait for any of many that compute.
  if (late.empty() && 2 * blocked.size() >= ranks.all().size()) late = ranks.such_that(computes_for_long);
  if (late.empty()) return {};
  const RankList computing = ranks.such_that([&](const Rank& rank) {
    return computes_for_long(rank) && std::ranges::binary_search(late, rank.number);
  });
  if (!computing.empty()) late = computing;
  const std::string doing = doing_text(ranks, *ranks.find(late.front()), late.size() > 1);
  const RankList gathered = gathered_for(ranks, late);
  if (!gathered.empty())
    return {{"waiting", "missing_collective", not_reached_text(ranks, late, gathered), late}};
  return {{"waiting", "late_rank",
           fmt::format("{} {}, while {} {}", who(ranks, late), doing, who(ranks, blocked),
                       agreeing(blocked, "waits", "wait")),
           late}};
}

// A wait for a straggler passes from rank to rank, so it shows best as the one rank that waits for nobody.
Causes find_stragglers(const Ranks& ranks) {
  std::vector<double> shares;
  for (const Rank& rank : ranks.all()) {
    if (rank.report != nullptr) shares.push_back(rank.report->recent_waiting);
  }
  if (shares.empty()) return {};
  const auto middle = shares.begin() + std::ssize(shares) / 2;
  std::ranges::nth_element(shares, middle);
  const double usual = *middle;
  const RankList slow = ranks.such_that([&](const Rank& rank) {
    return rank.report != nullptr && rank.report->recent_computing >= kLeastComputing &&
           rank.report->recent_waiting < usual / 3;
  });
  if (usual < kLeastWaiting || slow.empty()) return {};
  double computing = 1;
  for (const uint64_t number : slow)
    computing = std::min(computing, ranks.find(number)->report->recent_computing);
  return {{"slow", "straggler",
           fmt::format(
               "the others wait most for {}, which {} for {} of the time, while the median rank waits for {}",
               who(ranks, slow), agreeing(slow, "computes", "compute"), percent(computing), percent(usual)),
           slow}};
}

}  // namespace sluice::tools
