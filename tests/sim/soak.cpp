// Runs seeded workloads until enough messages have crossed. Usage: soak MESSAGES [FIRST_SEED]

#include "base/format.hpp"
#include "tests/sim/workload.hpp"

int main(int argc, char** argv) try {
  if (argc < 2) {
    fmt::print(stderr, "usage: soak MESSAGES [FIRST_SEED]\n");
    return 2;
  }
  const auto goal = static_cast<uint64_t>(std::stod(argv[1]));
  const uint64_t first_seed = argc > 2 ? std::stoull(argv[2]) : 1;
  uint64_t messages = 0;
  uint64_t seed = first_seed;
  for (; messages < goal; seed++) {
    sluice::sim::Workload workload = sluice::sim::Workload::from_seed(seed);
    workload.rounds = 20;
    workload.messages_per_round = 2000;
    workload.large_share = 0.001;
    const sluice::sim::Outcome outcome = run(workload);
    if (!outcome.failure.empty()) {
      fmt::print("{}\nto see it again: soak 1 {}\n", outcome.failure, seed);
      return 1;
    }
    messages += outcome.messages;
  }
  fmt::print("{} messages over seeds {} to {}: none lost, doubled, reordered or changed\n", messages,
             first_seed, seed - 1);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
