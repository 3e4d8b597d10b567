#include "tools/why/phrases.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"

namespace sluice::tools {
namespace {

constexpr size_t kMostRanges = 6;
constexpr size_t kMostHosts = 3;
constexpr size_t kMostLines = 8;

std::string ranges_text(const RankList& numbers) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    if (ranges.size() == kMostRanges)
      return fmt::format("{} and {} more", fmt::join(ranges, ", "), numbers.size() - first);
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) last++;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return fmt::format("{}", fmt::join(ranges, ", "));
}

std::string hosts_text(const Ranks& ranks, const RankList& numbers) {
  std::set<std::string_view> seen;
  std::vector<std::string_view> named;
  for (const uint64_t number : numbers) {
    const Rank* rank = ranks.find(number);
    if (rank != nullptr && !rank->host.empty() && seen.insert(rank->host).second && named.size() < kMostHosts)
      named.push_back(rank->host);
  }
  if (named.empty()) return "";
  const size_t more = seen.size() - named.size();
  return fmt::format(" on {}{}", fmt::join(named, ", "),
                     more == 0 ? "" : " and " + counted(more, "more host{}"));
}

std::string absence_text(const Absentee& absentee, bool is_plural) {
  const std::string process = absentee.pid && !is_plural ? fmt::format(" (process {})", *absentee.pid) : "";
  const std::string is = is_plural ? "are" : "is";
  if (absentee.absence == "stopped") return is + " stopped by a signal" + process;
  if (absentee.absence == "in_debugger") return is + " stopped in a debugger" + process;
  if (absentee.absence == "ended") return is + " gone";
  return (is_plural ? "do not answer" : "does not answer") + process;
}

// What a blocked rank does that has no operation to show.
std::string unseen_text(const Rank& rank) {
  if (rank.report->sight == "none") return "inside MPI, for what Sluice cannot see";
  return rank.may_move_unseen() ? "inside MPI, for a rank of the same host or in MPI_Finalize"
                                : "inside MPI with nothing posted, as in MPI_Finalize";
}

// `peer` stands for the peer of its first wait.
std::string doing_text(const Rank& rank, bool is_plural, const std::string& peer) {
  if (rank.has_closed()) return is_plural ? "have called MPI_Finalize" : "has called MPI_Finalize";
  if (rank.report == nullptr) return absence_text(*rank.absentee, is_plural);
  const char* s = is_plural ? "" : "s";
  if (rank.computes() && rank.report->is_quiet()) return fmt::format("compute{} outside MPI", s);
  if (!rank.is_blocked()) return fmt::format("exchange{} messages", s);
  return fmt::format("wait{} {}", s,
                     rank.waits.empty() ? unseen_text(rank) : wait_text(*rank.waits.front(), peer));
}

// Where the library does the matching, its links are all that shows with whom it deals.
std::string links_text(const Ranks& ranks, const Rank& rank) {
  RankList peers;
  for (const PeerSnapshot& peer : rank.report->peers) {
    if (peer.rank) peers.push_back(*peer.rank);
  }
  return peers.empty() ? "" : "; it has links to " + who(ranks, peers);
}

struct Group {
  RankList numbers;
  std::string peer;  // if they differ
};

std::string line_of(const Ranks& ranks, const Group& group) {
  const Rank& first = *ranks.find(group.numbers.front());
  const bool is_plural = group.numbers.size() > 1;
  const bool has_wait = first.is_blocked() && !first.waits.empty();
  const std::string peer = !has_wait                          ? ""
                           : is_plural && !group.peer.empty() ? group.peer
                                                              : who(ranks, *first.waits.front());
  std::string line = fmt::format("{} {}", who(ranks, group.numbers), doing_text(first, is_plural, peer));
  if (has_wait) line += particulars_text(*first.waits.front());
  if (first.report == nullptr || first.has_closed() || (!first.is_blocked() && !first.computes()))
    return line;
  double longest = 0;
  for (const uint64_t number : group.numbers) {
    const Rank& rank = *ranks.find(number);
    if (rank.report != nullptr)
      longest = std::max(longest, has_wait ? rank.waited_seconds() : rank.report->quiet_seconds);
  }
  if (has_wait) {
    line += fmt::format(", for {}{}", is_plural ? "up to " : "", seconds_text(longest));
  } else if (first.report->is_quiet() && !first.may_move_unseen()) {
    line += fmt::format(", with no message for {}", seconds_text(longest));
  }
  if (is_plural || !first.is_blocked()) return line;
  if (first.report->sight == "none") return line + links_text(ranks, first);
  if (!has_wait || first.is_in_collective()) return line;
  uint64_t others = 0;
  for (const OperationSnapshot& each : first.report->waits) others += each.count;
  if (--others == 0) return line;
  return fmt::format("{}, with {}{} open", line, first.report->has_more_waits ? "over " : "",
                     counted(others, "more operation{}"));
}

// Ranks are alike if they do the same, with the same peer or with one at the same distance.
std::vector<Group> like_groups(const Ranks& ranks) {
  const auto text_of = [](const Rank& rank, const std::string& peer) {
    const bool has_wait = rank.is_blocked() && !rank.waits.empty();
    return doing_text(rank, true, peer) + (has_wait ? particulars_text(*rank.waits.front()) : "");
  };
  std::map<std::string, Group> by_peer;
  for (const Rank& rank : ranks.all())
    by_peer[text_of(rank, rank.waits.empty() ? "" : who(ranks, *rank.waits.front()))].numbers.push_back(
        rank.number);
  std::map<std::string, Group> folded;
  for (auto& [text, group] : by_peer) {
    const Rank& rank = *ranks.find(group.numbers.front());
    const std::optional<uint64_t> peer = rank.waits.empty() ? std::nullopt : rank.waits.front()->rank;
    if (group.numbers.size() > 1 || !peer || !rank.is_blocked()) {
      folded[text] = std::move(group);
      continue;
    }
    const std::string relative =
        fmt::format("the rank {} {}", std::max(*peer, rank.number) - std::min(*peer, rank.number),
                    *peer > rank.number ? "above" : "below");
    Group& like = folded[text_of(rank, relative)];
    like.peer = relative;
    like.numbers.push_back(rank.number);
  }
  std::vector<Group> groups;
  for (auto& [_, group] : folded) {
    std::ranges::sort(group.numbers);
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace

std::string who(const Ranks& ranks, RankList numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return fmt::format("{} {}{}", agreeing(numbers, "rank", "ranks"), ranges_text(numbers),
                     hosts_text(ranks, numbers));
}

std::string who(const Ranks& ranks, const OperationSnapshot& operation) {
  if (operation.rank) return who(ranks, RankList{*operation.rank});
  return operation.is_for_any_peer() ? "any rank" : fmt::format("peer {} of another job", operation.peer);
}

std::string who(const PeerSnapshot& peer) {
  if (!peer.rank) return peer.host.empty() ? "peer " + peer.address : "a peer on " + peer.host;
  return fmt::format("rank {} on {}", *peer.rank, peer.host.empty() ? peer.address : peer.host);
}

std::string seconds_text(double seconds) { return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0); }

std::string tag_text(const OperationSnapshot& operation) {
  if (!operation.raw_tag.empty()) return "raw tag " + operation.raw_tag;
  return operation.tag ? fmt::format("tag {}", *operation.tag) : "any tag";
}

std::string communicator_text(const OperationSnapshot& operation) {
  if (!operation.communicator) return "";
  return operation.communicator == 0U ? "MPI_COMM_WORLD"
                                      : fmt::format("communicator {}", *operation.communicator);
}

std::string wait_text(const OperationSnapshot& operation, const std::string& peer) {
  if (operation.is_collective) return "in a collective call";
  if (operation.kind == "send") return fmt::format("for {} to receive {}", peer, tag_text(operation));
  if (operation.is_crossing()) return fmt::format("for bytes that cross to or from {}", peer);
  return fmt::format("{}for {} from {}", operation.kind == "probe" ? "in a probe " : "", tag_text(operation),
                     peer);
}

std::string particulars_text(const OperationSnapshot& operation) {
  std::vector<std::string> parts{communicator_text(operation)};
  if (operation.bytes && !operation.is_collective) parts.push_back(counted(*operation.bytes, "byte{}"));
  std::erase(parts, "");
  return parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

std::string doing_text(const Ranks& ranks, const Rank& rank, bool is_plural) {
  return doing_text(rank, is_plural, rank.waits.empty() ? "" : who(ranks, *rank.waits.front()));
}

std::string not_reached_text(const Ranks& ranks, const RankList& missing, const RankList& members) {
  const Rank& first = *ranks.find(missing.front());
  return fmt::format(
      "{} {} not reached the collective call{} that {} {} in; {} {}", who(ranks, missing),
      agreeing(missing, "has", "have"), particulars_text(*ranks.find(members.front())->waits.front()),
      who(ranks, members), agreeing(members, "waits", "wait"),
      missing.size() == 1 ? "it" : fmt::format("rank {}", first.number),
      first.is_blocked_in_collective() ? "is in another collective call" : doing_text(ranks, first));
}

std::vector<std::string> folded_lines(const Ranks& ranks, const RankList& first) {
  const std::set<uint64_t> leading(first.begin(), first.end());
  std::vector<Group> groups = like_groups(ranks);
  std::ranges::sort(groups, {}, [&](const Group& group) {
    return std::tuple(!leading.contains(group.numbers.front()), -std::ssize(group.numbers),
                      group.numbers.front());
  });
  std::vector<std::string> lines;
  RankList rest;
  for (const Group& group : groups) {
    if (lines.size() < kMostLines) {
      lines.push_back(line_of(ranks, group));
    } else {
      rest.insert(rest.end(), group.numbers.begin(), group.numbers.end());
    }
  }
  if (!rest.empty()) lines.push_back(fmt::format("for {}, see --json", who(ranks, rest)));
  return lines;
}

}  // namespace sluice::tools
