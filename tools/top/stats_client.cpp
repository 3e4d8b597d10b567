// The client's side of stack/stats/stats_socket.hpp.

#include <poll.h>
#include <sys/resource.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/shared_region.hpp"
#include "driver/host/unix_socket.hpp"
#include "stack/stats/stats_socket.hpp"
#include "tools/top/snapshot.hpp"

namespace sluice::tools {
namespace {

constexpr Duration kTimeout = 1s;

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

std::vector<Query> send_queries(Snapshots& snapshots) {
  std::vector<Query> queries;
  size_t of_others = 0;
  size_t full = 0;
  for (const std::string& name : held_names(kStatsSocketPrefix)) {
    Descriptor socket = connect_to_name(name);
    if (!socket) {
      full += errno == EAGAIN ? 1 : 0;  // else it has just closed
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

void read_reply(const Query& query, Time deadline, Snapshots& snapshots) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_now());
  pollfd watched{.fd = query.socket.get(), .events = POLLIN};
  poll(&watched, 1, std::max(0, static_cast<int>(left.count())));
  uint64_t size = 0;
  const auto answer = receive_message(query.socket, std::as_writable_bytes(std::span(&size, 1)));
  if (!answer) throw Error("does not answer; it may be stopped, or short of CPU time");
  if (answer->size == 0) return;  // it has closed meanwhile
  if (answer->size != sizeof size || size > kMaxStatsSize || !answer->attached) {
    throw Error("answers with something other than stats");
  }
  const SharedRegion memory(answer->attached, size);
  snapshots.add(query.name, std::string(reinterpret_cast<const char*>(memory.bytes().data()), size));
}

}  // namespace

Snapshots query_endpoints() {
  allow_many_descriptors();
  Snapshots snapshots;
  const std::vector<Query> queries = send_queries(snapshots);
  const auto deadline = steady_now() + kTimeout;
  for (const Query& query : queries) {
    try {
      read_reply(query, deadline, snapshots);
    } catch (const Error& error) {
      snapshots.problems.push_back(
          fmt::format("process {}: {}", peer_credentials(query.socket).pid, error.what()));
    }
  }
  snapshots.sort();
  return snapshots;
}

}  // namespace sluice::tools
