// Prints a line of JSON for each kind of permutation on the leaf-spine network. Usage: permutations [SEED]

#include "base/format.hpp"
#include "tests/sim/paths/permutation.hpp"

int main(int argc, char** argv) try {
  const uint64_t seed = argc > 1 ? std::stoull(argv[1]) : 1;
  for (const bool has_slow_link : {false, true}) {
    for (const std::string_view way : {"one path", "sprayed", "sprayed, with ECN", "with a long NIC queue"}) {
      const auto score = sluice::sim::play({.sprays = way != "one path",
                                            .has_slow_link = has_slow_link,
                                            .marks = way == "sprayed, with ECN",
                                            .has_short_nic_queue = way != "with a long NIC queue",
                                            .seed = seed});
      fmt::print(
          R"({{"slow_link": {}, "way": "{}", "slowest": {:.2f}, "median": {:.2f}, "resent": {}, "dropped": {}}})"
          "\n",
          has_slow_link, way, score.slowest, score.median, score.resent, score.dropped);
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
