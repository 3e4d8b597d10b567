// Follows the graph of who waits for whom. A rank is deadlocked if no chain of waits leads from it to a rank
// that may still send.

#include <fmt/ranges.h>

#include <algorithm>

#include "base/format.hpp"
#include "tools/why/cause.hpp"
#include "tools/why/phrases.hpp"

namespace sluice::tools {
namespace {

using Chain = std::vector<const Rank*>;

constexpr size_t kLongestCycleInFull = 4;

RankList numbers_of(const Chain& chain) {
  RankList numbers;
  for (const Rank* rank : chain) numbers.push_back(rank->number);
  return numbers;
}

// Anyone may end a wait for any rank, and a wait that cannot be seen.
bool waits_for_anyone(const Ranks& ranks, const Rank& rank) {
  return rank.waits.empty() || std::ranges::any_of(rank.waits, [&](const OperationSnapshot* wait) {
           return ranks.find(wait->rank) == nullptr;
         });
}

// A peer of another job, or a rank that left no stats, may yet send.
bool waits_for_outsider(const Ranks& ranks, const Rank& rank) {
  return std::ranges::any_of(rank.waits, [&](const OperationSnapshot* wait) {
    return !wait->is_for_any_peer() && ranks.find(wait->rank) == nullptr;
  });
}

// By index. Ranks that have closed count too, as they will send nothing.
std::vector<bool> deadlocked(const Ranks& ranks) {
  std::vector<bool> is_dead(ranks.all().size(), true);
  std::vector<Chain> waiters(is_dead.size());
  Chain for_anyone;
  Chain alive;
  for (const Rank& rank : ranks.all()) {
    if (rank.has_closed()) continue;
    if (!rank.is_blocked() || waits_for_outsider(ranks, rank)) alive.push_back(&rank);
    if (waits_for_anyone(ranks, rank)) for_anyone.push_back(&rank);
    for (const OperationSnapshot* wait : rank.waits) {
      if (const Rank* peer = ranks.find(wait->rank)) waiters[ranks.index_of(*peer)].push_back(&rank);
    }
  }
  if (!alive.empty()) alive.insert(alive.end(), for_anyone.begin(), for_anyone.end());
  while (!alive.empty()) {
    const size_t index = ranks.index_of(*alive.back());
    alive.pop_back();
    if (!is_dead[index]) continue;
    is_dead[index] = false;
    alive.insert(alive.end(), waiters[index].begin(), waiters[index].end());
  }
  return is_dead;
}

const OperationSnapshot* first_named_wait(const Rank& rank) {
  const auto named =
      std::ranges::find_if(rank.waits, [](const OperationSnapshot* wait) { return wait->rank.has_value(); });
  return named == rank.waits.end() || rank.has_closed() ? nullptr : *named;
}

// Where the chains of deadlocked ranks end.
struct Ends {
  std::vector<Chain> cycles;
  Chain sinks;  // they wait for no rank in particular
  std::vector<bool> is_end;
  std::vector<Chain> waiters;  // of each rank, by its first named wait

  explicit Ends(const Ranks& ranks);
};

Ends::Ends(const Ranks& ranks) : is_end(ranks.all().size()), waiters(is_end.size()) {
  const std::vector<bool> is_dead = deadlocked(ranks);
  std::vector<bool> is_visited(is_end.size());
  for (const Rank& start : ranks.all()) {
    if (!is_dead[ranks.index_of(start)]) continue;
    Chain chain;
    const Rank* next = &start;
    while (next != nullptr && !is_visited[ranks.index_of(*next)]) {
      is_visited[ranks.index_of(*next)] = true;
      chain.push_back(next);
      const OperationSnapshot* wait = first_named_wait(*next);
      next = wait != nullptr ? ranks.find(wait->rank) : nullptr;
      if (next != nullptr) waiters[ranks.index_of(*next)].push_back(chain.back());
    }
    const Chain end(next == nullptr ? chain.end() - 1 : std::ranges::find(chain, next), chain.end());
    for (const Rank* rank : end) is_end[ranks.index_of(*rank)] = true;
    if (next == nullptr) sinks.push_back(chain.back());
    if (next != nullptr && !end.empty()) cycles.push_back(end);
  }
}

// How a message that has come differs from the one that is wanted, if in just one way.
std::string difference(const Ranks& ranks, const OperationSnapshot& wait, const OperationSnapshot& message) {
  const bool same_peer = wait.is_for_any_peer() || wait.peer == message.peer;
  const bool same_tag = wait.raw_tag == message.raw_tag && (!wait.tag || wait.tag == message.tag);
  const bool same_communicator = wait.communicator == message.communicator;
  if (wait.kind == "send" || wait.is_collective || message.is_collective ||
      int{same_peer} + int{same_tag} + int{same_communicator} != 2) {
    return "";
  }
  const std::string sender = wait.peer == message.peer ? "which" : "but " + who(ranks, message);
  if (same_communicator) return fmt::format(", {} sent {}", sender, tag_text(message));
  return fmt::format(" on {}, {} sent {} on {}", communicator_text(wait), sender, tag_text(message),
                     communicator_text(message));
}

// `by_sender` seeks the message that is right but for its sender.
std::string near_miss(const Ranks& ranks, const Rank& rank, bool by_sender) {
  for (const OperationSnapshot* wait : rank.waits) {
    for (const OperationSnapshot& message : rank.report->unreceived) {
      if (by_sender == (wait->is_for_any_peer() || wait->peer == message.peer)) continue;
      if (const std::string text = difference(ranks, *wait, message); !text.empty())
        return fmt::format("{} waits {}{}", who(ranks, RankList{rank.number}),
                           wait_text(*wait, who(ranks, *wait)), text);
    }
  }
  return "";
}

void add_near_misses(const Ranks& ranks, const Ends& ends, bool by_sender, Causes& causes) {
  Chain suspects;
  for (const Chain& cycle : ends.cycles) suspects.insert(suspects.end(), cycle.begin(), cycle.end());
  for (const Rank* sink : ends.sinks) {
    if (!sink->has_closed()) suspects.push_back(sink);
    std::ranges::copy(ends.waiters[ranks.index_of(*sink)], std::back_inserter(suspects));
  }
  Cause cause{"stuck", "near_miss"};
  for (const Rank* rank : suspects) {
    const std::string text = near_miss(ranks, *rank, by_sender);
    if (text.empty()) continue;
    if (cause.ranks.empty()) cause.text = text;
    cause.ranks.push_back(rank->number);
  }
  if (cause.ranks.empty()) return;
  if (cause.ranks.size() > 1)
    cause.text += "; likewise " + who(ranks, RankList(cause.ranks.begin() + 1, cause.ranks.end()));
  causes.push_back(std::move(cause));
}

// Those in the collective call that most ranks are in. A library gives each kind of call a tag of its own.
RankList largest_collective(const Ranks& ranks) {
  std::map<std::pair<std::optional<uint64_t>, std::optional<int64_t>>, RankList> calls;
  for (const Rank& rank : ranks.all()) {
    if (rank.is_blocked_in_collective())
      calls[{rank.waits.front()->communicator, rank.waits.front()->tag}].push_back(rank.number);
  }
  RankList members;
  for (const auto& [_, numbers] : calls) {
    if (numbers.size() > members.size()) members = numbers;
  }
  return members;
}

// Returns the ranks that it blames.
RankList add_missed_collective(const Ranks& ranks, const Ends& ends, const RankList& members,
                               Causes& causes) {
  const auto is_member = [&](const Rank* rank) { return std::ranges::binary_search(members, rank->number); };
  RankList missing = ranks.such_that([&](const Rank& rank) {
    const size_t index = ranks.index_of(rank);
    // A rank in a cycle of its own would have come, were it not for that.
    const OperationSnapshot* wait = first_named_wait(rank);
    const Rank* awaited = wait != nullptr ? ranks.find(wait->rank) : nullptr;
    return ends.is_end[index] && !is_member(&rank) && !(rank.waits.empty() && rank.may_move_unseen()) &&
           (awaited == nullptr || is_member(awaited)) && std::ranges::any_of(ends.waiters[index], is_member);
  });
  if (!missing.empty())
    causes.push_back({"stuck", "missing_collective", not_reached_text(ranks, missing, members), missing});
  return missing;
}

Cause cycle_cause(const Ranks& ranks, const Chain& cycle, size_t others) {
  std::vector<std::string> steps;
  for (const Rank* rank : std::span(cycle).first(std::min(cycle.size(), kLongestCycleInFull))) {
    const OperationSnapshot& wait = *first_named_wait(*rank);
    const std::string peer = fmt::format("rank {}", wait.rank.value_or(0));
    steps.push_back(fmt::format("{} waits {}{}", who(ranks, RankList{rank->number}), wait_text(wait, peer),
                                wait.is_collective ? " for " + peer : ""));
  }
  if (cycle.size() > steps.size()) steps.push_back(fmt::format("and so on through {} ranks", cycle.size()));
  return {"stuck", "cycle",
          fmt::format("deadlock in a cycle: {}{}", fmt::join(steps, ", "),
                      others == 0 ? "" : fmt::format("; other cycles: {}", others)),
          numbers_of(cycle)};
}

void add_sinks(const Ranks& ranks, const Ends& ends, const RankList& blamed, Causes& causes) {
  for (const Rank* sink : ends.sinks) {
    const RankList waiters = numbers_of(ends.waiters[ranks.index_of(*sink)]);
    if (waiters.empty() || std::ranges::binary_search(blamed, sink->number)) continue;
    const bool is_unseen = sink->waits.empty() && sink->may_move_unseen() && !sink->has_closed();
    causes.push_back(
        {is_unseen ? "waiting" : "stuck",
         "dead_end",
         fmt::format("{} {} for {}, which {}", who(ranks, waiters), agreeing(waiters, "waits", "wait"),
                     who(ranks, RankList{sink->number}), doing_text(ranks, *sink)),
         {sink->number}});
    return;
  }
  if (!causes.empty() || std::ranges::any_of(ranks.all(), &Rank::may_move_unseen)) return;
  Chain open = ends.sinks;
  std::erase_if(open, [](const Rank* rank) { return rank->has_closed(); });
  if (open.empty()) return;
  const Rank& first =
      **std::ranges::max_element(open, {}, [](const Rank* rank) { return !rank->waits.empty(); });
  causes.push_back({"stuck", "standstill",
                    fmt::format("every rank waits and none sends; {} {}", who(ranks, RankList{first.number}),
                                doing_text(ranks, first)),
                    numbers_of(open)});
}

}  // namespace

Causes find_deadlocks(const Ranks& ranks) {
  const Ends ends(ranks);
  Causes causes;
  add_near_misses(ranks, ends, false, causes);
  // Two ranks that disagree on a tag need no more words.
  if (!causes.empty() && ends.sinks.empty() &&
      std::ranges::all_of(ends.cycles, [](const Chain& cycle) { return cycle.size() == 2; }))
    return causes;
  // One call may use several tags, so they tell calls apart only if every rank is in some call.
  const RankList gathered = ranks.such_that(&Rank::is_blocked_in_collective);
  RankList missing = add_missed_collective(ranks, ends, gathered, causes);
  if (missing.empty()) missing = add_missed_collective(ranks, ends, largest_collective(ranks), causes);
  std::vector<Chain> cycles = ends.cycles;
  std::erase_if(cycles, [&](const Chain& cycle) {
    return std::ranges::any_of(
        cycle, [&](const Rank* rank) { return std::ranges::binary_search(missing, rank->number); });
  });
  if (!cycles.empty()) causes.push_back(cycle_cause(ranks, cycles.front(), cycles.size() - 1));
  add_sinks(ranks, ends, missing, causes);
  // That is more often a message which is merely early, as in a gather.
  add_near_misses(ranks, ends, true, causes);
  return causes;
}

}  // namespace sluice::tools
