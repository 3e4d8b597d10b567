#include "tools/top/job.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/top/stats_client.hpp"

namespace sluice::tools {
namespace {

constexpr size_t kShortestPrefix = 4;

bool is_called(const Snapshot& endpoint, const std::string& name) {
  const std::string scheduler_job = lower_case(endpoint.scheduler_job);
  // PBS puts its server's name after the number.
  return name.empty() || name == scheduler_job || scheduler_job.starts_with(name + '.') ||
         name == scheduler_job + '.' + endpoint.scheduler_step || name == endpoint.world ||
         (name.size() >= kShortestPrefix && endpoint.job.starts_with(name));
}

// One endpoint of each job.
std::vector<const Snapshot*> jobs_called(const Snapshots& local, const std::string& name) {
  std::vector<const Snapshot*> jobs;
  for (const Snapshot& each : local.endpoints) {
    if (is_called(each, name) && (jobs.empty() || jobs.back()->job_key() != each.job_key()))
      jobs.push_back(&each);
  }
  return jobs;
}

// The steps of a scheduler's job, and the jobs that one spawns, have one name.
std::string choice_of(const std::vector<const Snapshot*>& jobs) {
  std::vector<std::string> names;
  for (const Snapshot* job : jobs) {
    const std::string name = job->job_name();
    const bool is_shared = std::ranges::count(jobs, name, &Snapshot::job_name) > 1;
    names.push_back(is_shared && !job->world.empty() ? fmt::format("{} (part of {})", job->world, name)
                                                     : name);
  }
  std::erase(names, "");
  return fmt::format("{}", fmt::join(names, ", "));
}

const Snapshot& endpoint_to_ask(const Snapshots& local, std::string_view name) {
  std::vector<const Snapshot*> jobs = jobs_called(local, lower_case(trimmed(name)));
  // Programs without MPI have endpoints too.
  if (std::ranges::any_of(jobs, [](const Snapshot* job) { return job->rank.has_value(); }))
    std::erase_if(jobs, [](const Snapshot* job) { return !job->rank; });
  if (jobs.size() == 1) return *jobs.front();
  if (!jobs.empty()) throw Error("several jobs run on this host; name one of {}", choice_of(jobs));
  const std::string problems =
      local.problems.empty() ? "" : fmt::format(" ({})", fmt::join(local.problems, "; "));
  if (!local.endpoints.empty()) {
    throw Error("no job {} answers on this host{}; name one of {}, or a folder of --stats", in_quotes(name),
                problems, choice_of(jobs_called(local, "")));
  }
  throw Error(
      "no job of Sluice answers on this host{}; ask on another host of the job, inside its container if it "
      "has "
      "one, or name a folder of --stats",
      problems);
}

}  // namespace

Snapshots query_job(std::string_view name) {
  Snapshots local = query_endpoints(Request::kBrief);
  const Snapshot asked = endpoint_to_ask(local, name);
  Snapshots job = query_survey(asked);
  std::set<std::string> answered;
  for (const Snapshot& each : job.endpoints) answered.insert(each.id);
  for (Snapshot& each : local.endpoints) {
    if (each.job_key() == asked.job_key() && answered.insert(each.id).second)
      job.endpoints.push_back(std::move(each));
  }
  std::erase_if(job.absentees, [&](const Absentee& each) { return answered.contains(each.id); });
  for (Absentee& each : job.absentees) {
    const auto here = std::ranges::find(local.absentees, each.id, &Absentee::id);
    if (here != local.absentees.end()) {
      each = {here->absence, each.id,  each.rank, each.host.empty() ? here->host : each.host,
              each.address,  here->pid};
    } else if (each.absence == "local") {
      each.absence = "ended";
    }
  }
  job.complete();
  return job;
}

Snapshots saved_snapshots(const std::string& folder) {
  Snapshots snapshots = read_stats_folder(folder);
  for (const std::string& problem : std::exchange(snapshots.problems, {})) report(problem);
  if (snapshots.endpoints.empty())
    throw Error("{} holds no stats; ranks write them if the job is run with --stats", in_quotes(folder));
  return snapshots;
}

Snapshots newest_job(Snapshots snapshots) {
  const Snapshot newest = *std::ranges::max_element(snapshots.endpoints, {}, &Snapshot::saved);
  const size_t others = std::erase_if(
      snapshots.endpoints, [&](const Snapshot& each) { return each.job_key() != newest.job_key(); });
  if (others > 0)
    snapshots.problems.push_back(counted(others, "file{} of earlier jobs in this folder stayed unread"));
  return snapshots;
}

}  // namespace sluice::tools
