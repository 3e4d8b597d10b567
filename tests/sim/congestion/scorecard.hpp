#pragma once

#include <string>

#include "tests/sim/congestion/scenario.hpp"

namespace sluice::sim {

struct Goals {
  double least_share = 0;
  double most_share = 2;
  double least_fairness = 0;
  double most_resent = 1;
  Duration longest_wait = kNever;

  bool are_met_by(const Score& score) const {
    return least_share <= score.share && score.share <= most_share && score.fairness >= least_fairness &&
           score.resent <= most_resent && score.small_message_wait <= longest_wait;
  }
};

struct Trial {
  std::string name;
  Scenario scenario;
  Goals goals;
  bool is_quick = true;  // the tests run it
};

// Every scenario by which congestion control is judged.
std::vector<Trial> scorecard();

}  // namespace sluice::sim
