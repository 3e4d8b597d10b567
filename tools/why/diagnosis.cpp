#include "tools/why/diagnosis.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "stack/stats/json.hpp"
#include "stack/stats/stats_saver.hpp"
#include "tools/why/phrases.hpp"

namespace sluice::tools {
namespace {

using OrderedJson = nlohmann::ordered_json;
using Source = Diagnosis::Source;

void append(Causes& causes, const Causes& more) { causes.insert(causes.end(), more.begin(), more.end()); }

// Ranks save at different moments. One that let a save pass had not changed, so its file holds to the end.
bool waited_at_one_time(const Ranks& ranks) {
  using Clock = std::filesystem::file_time_type;
  Clock last_save = Clock::min();
  for (const Rank& rank : ranks.all()) {
    if (rank.report != nullptr) last_save = std::max(last_save, rank.report->saved);
  }
  Clock last_start = Clock::min();
  Clock first_end = last_save;
  for (const Rank& rank : ranks.all()) {
    if (!rank.is_blocked()) continue;
    const Snapshot& file = *rank.report;
    last_start = std::max(last_start, file.saved - scaled(1s, file.quiet_seconds));
    if (last_save - file.saved < scaled(save_interval(file.ranks.value_or(1)), 1.5))
      first_end = std::min(first_end, file.saved);
  }
  return last_start <= first_end;
}

Causes causes_of(const Ranks& ranks, Source source) {
  const bool from_files = source == Source::kFolder;
  Causes causes = find_outages(ranks, from_files);
  // A message that cannot cross makes ranks seem to wait for each other.
  if (causes.empty()) {
    causes = find_deadlocks(ranks);
    if (!causes.empty() && from_files && !waited_at_one_time(ranks)) {
      causes.front().verdict = "waiting";
      causes.front().text += "; but the ranks saved at different moments, and may have moved on";
    }
  }
  append(causes, find_lost_peers(ranks, from_files));
  if (causes.empty()) causes = find_late_ranks(ranks);
  const bool moves = causes.empty();
  append(causes, find_bad_links(ranks, from_files));
  if (moves) append(causes, find_stragglers(ranks));
  return causes;
}

std::string most_awaited_text(const Ranks& ranks) {
  std::map<uint64_t, double> shares;
  for (const Rank& rank : ranks.all()) {
    if (rank.report == nullptr) continue;
    for (const PeerSnapshot& peer : rank.report->peers) {
      if (peer.rank && peer.recent_waiting > 0) shares[*peer.rank] += peer.recent_waiting;
    }
  }
  const auto most = std::ranges::max_element(shares, {}, [](const auto& each) { return each.second; });
  return most == shares.end()
             ? ""
             : fmt::format("; the rank that is waited for most is {}", who(ranks, RankList{most->first}));
}

Cause all_clear(const Ranks& ranks, const Snapshots& job, Source source) {
  if (ranks.all().empty())
    return {"unknown", "no_ranks", "these endpoints are no ranks of an MPI job; see `sluice top`"};
  if (ranks.all().size() < job.endpoints.front().ranks.value_or(0))
    return {"unknown", "incomplete",
            "no fault shows, but some ranks are not known, as in a job that is still in MPI_Init"};
  const char* text = std::ranges::all_of(ranks.all(), &Rank::has_closed) ? "the job ended with no fault"
                     : source == Source::kFolder ? "no fault showed when the ranks last saved their stats"
                     : std::ranges::all_of(ranks.all(), &Rank::may_move_unseen) && ranks.count_hosts() == 1
                         ? "no fault shows, but Sluice sees little of this job"
                         : "no rank is stuck, none lags, and no link loses packets";
  return {"healthy", "healthy", text};
}

std::vector<std::string> blind_spots(const Ranks& ranks) {
  std::vector<std::string> notes;
  const auto note = [&](auto applies, const char* text) {
    if (std::ranges::any_of(ranks.all(),
                            [&](const Rank& rank) { return rank.report != nullptr && applies(rank); }))
      notes.emplace_back(text);
  };
  note([](const Rank& rank) { return rank.report->sight == "none"; },
       "this Open MPI matches messages itself, so Sluice cannot see receives or tags; `sluice doctor` shows "
       "the route");
  note([](const Rank& rank) { return rank.report->sight == "between_hosts" && rank.has_neighbours; },
       "this MPI library has shared memory of its own, so Sluice cannot see waits within a host; with "
       "--no-shm it can");
  note([](const Rank& rank) { return !rank.waits.empty() && !rank.waits.front()->raw_tag.empty(); },
       "Sluice does not know how this library packs these tags, so they are shown raw");
  note([](const Rank& rank) { return rank.report->state.empty(); },
       "these files are of a release that kept no pending operations");
  return notes;
}

OrderedJson json_of(const std::vector<OperationSnapshot>& operations) {
  OrderedJson list = OrderedJson::array();
  for (const OperationSnapshot& each : operations) {
    list.push_back({{"kind", each.kind},
                    {"peer", each.peer},
                    {"rank", or_null(each.rank)},
                    {"communicator", or_null(each.communicator)},
                    {"tag", or_null(each.tag)},
                    {"collective", each.is_collective},
                    {"bytes", or_null(each.bytes)},
                    {"seconds", each.seconds},
                    {"count", each.count}});
    if (!each.raw_tag.empty()) list.back()["raw_tag"] = each.raw_tag;
  }
  return list;
}

OrderedJson json_of(const Rank& rank) {
  OrderedJson json = {{"rank", rank.number}, {"host", rank.host}};
  if (rank.report == nullptr) {
    json["state"] = rank.absentee->absence;
    return json;
  }
  const Snapshot& report = *rank.report;
  json.update({{"state", rank.has_closed() ? "closed" : report.state},
               {"pid", or_null(report.pid)},
               {"quiet_seconds", report.quiet_seconds},
               {"recent_waiting", report.recent_waiting},
               {"recent_computing", report.recent_computing},
               {"waits", json_of(report.waits)},
               {"unreceived", json_of(report.unreceived)}});
  return json;
}

}  // namespace

Diagnosis::Diagnosis(const Snapshots& job, Source source)
    : ranks(job),
      job_name(job.endpoints.front().job_name()),
      causes(causes_of(ranks, source)),
      notes(blind_spots(ranks)) {
  if (causes.empty()) causes.push_back(all_clear(ranks, job, source));
  const size_t answered = ranks.such_that([](const Rank& rank) { return rank.report != nullptr; }).size();
  const size_t size = std::max<size_t>(ranks.all().size(), job.endpoints.front().ranks.value_or(0));
  census =
      fmt::format("job{}{}: {} of {} on {} {}", job_name.empty() ? "" : " ", job_name, answered,
                  counted(size, "rank{}"), counted(ranks.count_hosts(), "host{}"),
                  source == Source::kLive ? "answered" : "left stats; times are as of their last change");
  notes.insert(notes.end(), job.problems.begin(), job.problems.end());
}

std::string Diagnosis::headline() const {
  return fmt::format("{}: {}", causes.front().verdict, causes.front().text);
}

std::vector<std::string> Diagnosis::lines() const {
  std::vector<std::string> lines{headline()};
  for (const Cause& cause : std::span(causes).subspan(1)) lines.push_back("also: " + cause.text);
  for (const std::string& line : folded_lines(ranks, causes.front().ranks)) lines.push_back("  " + line);
  lines.push_back(census + (causes.front().verdict == "healthy" ? most_awaited_text(ranks) : ""));
  for (const std::string& note : notes) lines.push_back("note: " + note);
  return lines;
}

std::string Diagnosis::json() const {
  OrderedJson json = {{"format", 1},
                      {"job", job_name},
                      {"verdict", causes.front().verdict},
                      {"causes", OrderedJson::array()},
                      {"notes", notes},
                      {"ranks", OrderedJson::array()}};
  for (const Cause& cause : causes)
    json["causes"].push_back({{"kind", cause.kind}, {"text", cause.text}, {"ranks", cause.ranks}});
  for (const Rank& rank : ranks.all()) json["ranks"].push_back(json_of(rank));
  return json.dump(2, ' ', true, OrderedJson::error_handler_t::replace) + '\n';
}

}  // namespace sluice::tools
