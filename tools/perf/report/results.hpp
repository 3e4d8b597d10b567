#pragma once

#include "base/counters.hpp"
#include "base/ip/ip_address.hpp"
#include "tools/perf/pattern.hpp"
#include "tools/perf/plan.hpp"
#include "tools/perf/report/histogram.hpp"

namespace sluice::tools::perf {

struct Result {
  Trial trial;
  uint64_t count = 0;  // messages, datagrams or round trips
  Duration time{};
  std::optional<uint64_t> lost;   // of a raw sender's, if it can know
  std::vector<Percentile> times;  // one way for latency, the round trip for ping

  double per_second(uint64_t amount) const {
    return time > 0s ? static_cast<double>(amount) / to_seconds(time) : 0;
  }
};

// One of the two ends, at one moment. Nothing in it is secret.
struct EndState {
  std::string host;
  std::string driver;
  SocketAddress address;
  std::optional<unsigned> core;
  Counters counters;
  Verdict verdict;
};

struct Outcome {
  std::vector<EndState> ends;  // this one, and the other if this one started it
  std::vector<Result> results;
  bool interrupted = false;

  Verdict verdict() const {
    Verdict sum;
    for (const EndState& end : ends) {
      sum.payloads += end.verdict.payloads;
      sum.wrong_payloads += end.verdict.wrong_payloads;
      sum.wrong_bytes += end.verdict.wrong_bytes;
    }
    return sum;
  }
};

struct Path {
  const char* name;
  const char* caveat;  // empty if there is none
};

inline Path path_of(const Plan& plan, const std::vector<EndState>& ends) {
  const EndState& own = ends.front();
  if (plan.settings.shm) return {"shared memory", "No driver and no NIC take part."};
  if (own.driver == "memif") {
    return {"memif", "memif is not a NIC: this shows what the software costs, not what a cluster will see."};
  }
  const IpAddress far =
      ends.size() > 1 ? ends.back().address.ip : plan.destination.value_or(SocketAddress()).ip;
  if (far == own.address.ip || own.address.ip.is_loopback()) {
    return {"loopback", "Both ends are on this host, so nothing crosses a NIC."};
  }
  return {"network", ""};
}

}  // namespace sluice::tools::perf
