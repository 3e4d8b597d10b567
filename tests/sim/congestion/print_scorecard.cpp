// scorecard [WORDS [SEED]]: plays the scenarios that have those words in their name ("$" is its end), and
// prints a line of JSON for each. `./dev bench scorecard` makes a table and a plot of them.
#include <fmt/ranges.h>

#include "tests/sim/congestion/scorecard.hpp"

int main(int argc, char** argv) try {
  using namespace sluice;
  for (auto [name, scenario, goals, is_quick] : sim::scorecard()) {
    if (argc > 1 && (name + "$").find(argv[1]) == std::string::npos) continue;
    if (argc > 2) scenario.seed = std::stoull(argv[2]);
    const sim::Score score = sim::play(scenario);
    fmt::print(
        R"({{"name": "{}", "share": {:.3f}, "fairness": {:.3f}, "resent": {:.4f}, "wait_us": {}, "met": {}, )"
        R"("warm_up_s": {}, "measured_s": {}, "share_over_time": [{:.2f}]}})"
        "\n",
        name, score.share, score.fairness, score.resent, score.small_message_wait / 1us,
        goals.are_met_by(score), to_seconds(scenario.warm_up), to_seconds(scenario.measured),
        fmt::join(score.share_over_time, ", "));
    std::fflush(stdout);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "scorecard: %s\n", error.what());
  return 1;
}
