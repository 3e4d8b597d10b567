#pragma once

#include <functional>
#include <span>

#include "tools/top/snapshot.hpp"

namespace sluice::tools {

using RankList = std::vector<uint64_t>;
using Operations = std::vector<const OperationSnapshot*>;

// What is known of one rank of a job.
struct Rank {
  uint64_t number = 0;
  std::string host;                  // or its address
  const Snapshot* report = nullptr;  // of its busiest endpoint
  const Absentee* absentee = nullptr;
  bool has_neighbours = false;  // on its host
  // The operations that it most likely waits for, since a program may keep others posted for later.
  Operations waits;

  bool has_closed() const;
  bool computes() const { return report != nullptr && report->state == "computing"; }
  // It polls, and no message comes or goes.
  bool is_blocked() const;
  bool is_in_collective() const { return !waits.empty() && waits.front()->is_collective; }
  bool is_blocked_in_collective() const { return is_blocked() && is_in_collective(); }
  // Messages between the ranks of its host may move without Sluice.
  bool may_move_unseen() const { return report != nullptr && report->sight != "all" && has_neighbours; }
  double waited_seconds() const;
};

// The ranks of one job, by number. It points into the snapshots.
class Ranks {
 public:
  explicit Ranks(const Snapshots& job);

  std::span<const Rank> all() const { return ranks_; }
  // Null for one of which nothing is known.
  const Rank* find(std::optional<uint64_t> number) const;
  size_t index_of(const Rank& rank) const { return &rank - ranks_.data(); }
  size_t count_hosts() const;

  template <class Test>
  RankList such_that(Test test) const {
    RankList numbers;
    for (const Rank& rank : ranks_) {
      if (std::invoke(test, rank)) numbers.push_back(rank.number);
    }
    return numbers;
  }

 private:
  std::vector<Rank> ranks_;
};

}  // namespace sluice::tools
