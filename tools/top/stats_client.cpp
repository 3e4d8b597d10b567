#include "tools/top/stats_client.hpp"

#include <poll.h>
#include <sys/resource.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/host/shared_region.hpp"
#include "driver/host/unix_socket.hpp"
#include "stack/core/survey/survey.hpp"
#include "stack/host/process_monitor.hpp"

namespace sluice::tools {
namespace {

constexpr Duration kTimeout = 1s;
// An endpoint may have to finish the survey for another client first, or be short of CPU time.
constexpr Duration kSurveyTimeout = core::Survey::kLongest + 3s;
constexpr size_t kMaxAnswerSize = size_t{4} << 30;

struct Query {
  std::string name;
  Descriptor socket;
};

// Each endpoint takes one, and a large host has more ranks than the usual soft limit allows.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Absentee absentee_at(const std::string& socket_name, const char* absence) {
  return {.absence = absence,
          .id = as_text(socket_name.substr(kStatsSocketPrefix.size())),
          .host = as_text(host_name())};
}

// Null if it runs.
const char* stop_of(pid_t process) {
  const wire::ProcessState state = state_of_process(process);
  if (state == wire::ProcessState::kStopped) return "stopped";
  return state == wire::ProcessState::kInDebugger ? "in_debugger" : nullptr;
}

std::vector<Query> send_queries(Request request, Snapshots& snapshots) {
  std::vector<Query> queries;
  size_t of_others = 0;
  size_t full = 0;
  for (const std::string& name : held_names(kStatsSocketPrefix)) {
    Descriptor socket = ask_for(request, name);
    if (!socket) {
      if (errno != EAGAIN) continue;  // it has just closed
      ++full;
      snapshots.absentees.push_back(absentee_at(name, "silent"));
    } else if (geteuid() != 0 && peer_credentials(socket).uid != geteuid()) {
      ++of_others;
    } else {
      queries.push_back({as_text(name), std::move(socket)});
    }
  }
  if (of_others > 0) {
    snapshots.problems.push_back(counted(of_others, "endpoint{} of other users can be seen only by root"));
  }
  if (full > 0) snapshots.problems.push_back(counted(full, "endpoint{} stopped answering long ago"));
  return queries;
}

bool await_answer(const Query& query, Time deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_now());
  pollfd watched{.fd = query.socket.get(), .events = POLLIN};
  return poll(&watched, 1, std::max(0, static_cast<int>(left.count()))) > 0;
}

// Empty if it has closed meanwhile.
std::string read_answer(const Query& query) {
  uint64_t size = 0;
  const auto answer = receive_message(query.socket, std::as_writable_bytes(std::span(&size, 1)));
  if (!answer) throw Error("does not answer; it may be stopped, or short of CPU time");
  if (answer->size == 0) return "";
  if (answer->size != sizeof size || size > kMaxAnswerSize || !answer->attached) {
    throw Error("answers with something other than stats");
  }
  const SharedRegion memory(answer->attached, size);
  return {reinterpret_cast<const char*>(memory.bytes().data()), size};
}

}  // namespace

Snapshots query_endpoints(Request request) {
  allow_many_descriptors();
  Snapshots snapshots;
  const std::vector<Query> queries = send_queries(request, snapshots);
  const Time start = steady_now();
  for (const Query& query : queries) {
    const pid_t process = peer_credentials(query.socket).pid;
    // Under strace a process is stopped most of the time, and still answers.
    if (!await_answer(query, start + kTimeout / 4) && stop_of(process) == nullptr)
      await_answer(query, start + kTimeout);
    try {
      if (const std::string text = read_answer(query); !text.empty()) snapshots.add(query.name, text);
    } catch (const Error& error) {
      const char* stop = stop_of(process);
      snapshots.absentees.push_back(absentee_at(query.name, stop != nullptr ? stop : "silent"));
      snapshots.absentees.back().pid = process;
      snapshots.problems.push_back(fmt::format("process {}: {}", process, error.what()));
    }
  }
  snapshots.complete();
  return snapshots;
}

Snapshots query_survey(const Snapshot& endpoint) try {
  const Query query{endpoint.source, ask_for(Request::kSurvey, endpoint.source)};
  if (query.socket) await_answer(query, steady_now() + kSurveyTimeout);
  const std::string text = query.socket ? read_answer(query) : "";
  if (text.empty()) throw Error("has ended, or has no memory for the answer");
  Snapshots snapshots;
  snapshots.add_survey(text);
  return snapshots;
} catch (const Error& error) {
  return {.problems = {fmt::format("other hosts were not asked, as process {} {}", endpoint.pid.value_or(0),
                                   error.what())}};
}

}  // namespace sluice::tools
