#include "tests/sim/congestion/scorecard.hpp"

#include "base/format.hpp"

namespace sluice::sim {
namespace {

using enum Scenario::Cubic;

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

int64_t microseconds(Duration time) { return time / 1us; }

void add_single_flows(std::vector<Trial>& all) {
  for (const double gigabits : {100.0, 400.0}) {
    for (const Duration round_trip : {5us, 40us, 200us}) {
      for (const Duration batching : {0us, 126us}) {
        const Wire wire{.delay = round_trip / 2,
                        .gigabits = gigabits,
                        .switch_buffer = 32 * kMiB,
                        .batching = batching,
                        .ring_packets = 32 * 1024};
        // A small window leaves in one burst, which shows nothing of batching. That takes longer to learn.
        const Duration settling = 1ms + 32 * (round_trip + 2 * batching);
        all.push_back({fmt::format("{} Gb/s, {} us{}", gigabits, microseconds(round_trip),
                                   batching > 0us ? ", batches of 126 us" : ""),
                       {wire, 1, settling + 48 * batching, settling},
                       {.least_share = 0.95},
                       gigabits == 100 ? round_trip == 40us : round_trip == 5us && batching == 0us});
      }
    }
  }
  for (const size_t buffer : {64 * kMiB, 4 * kMiB}) {
    all.push_back(
        {fmt::format("10 Gb/s, 50 ms, {} MiB buffer", buffer / kMiB),
         {{.delay = 25ms, .gigabits = 10, .switch_buffer = buffer, .host_gigabits = 25}, 1, 1500ms, 4s},
         {.least_share = 0.9},
         false});
  }
  all.push_back({"0.5 Gb/s, 50 ms, messages of 8 KiB",
                 {{.delay = 25ms, .gigabits = 0.5, .switch_buffer = kMiB}, 1, 1500ms, 1s, 8 * kKiB},
                 {.least_share = 0.9}});
  all.push_back(
      {"1 Gb/s, 10 ms, ECN",
       {{.delay = 5ms, .gigabits = 1, .ecn_threshold = 256 * kKiB, .host_gigabits = 10}, 1, 500ms, 1500ms},
       {.least_share = 0.85, .longest_wait = 4ms}});
  all.push_back({"100 Gb/s, 1% loss", {{.loss = 0.01}, 1, 1ms, 5ms}, {.least_share = 0.9}});
  all.push_back({"1 Gb/s, 10 ms, 1% loss",
                 {{.delay = 5ms, .gigabits = 1, .loss = 0.01}, 1, 300ms, 500ms},
                 {.least_share = 0.9}});
}

void add_foreign_delay(std::vector<Trial>& all) {
  for (const auto& [delay, jitter] :
       {std::pair(400us, 500us), {20us, 50us}, {50us, 200us}, {1000us, 3000us}}) {
    all.push_back(
        {fmt::format("2 Gb/s, {} us each way and {} of jitter", delay.count(), jitter.count()),
         {{.delay = delay, .gigabits = 2, .ordered_jitter = jitter}, 1, 60 * (delay + jitter) + 20ms, 300ms},
         {.least_share = 0.9}});
  }
  for (const auto& [delay, gigabits] : {std::pair(15us, 100.0), {400us, 2.0}, {5000us, 1.0}}) {
    all.push_back({fmt::format("{} Gb/s, {} us each way, then three times that", gigabits, delay.count()),
                   {.wire = {.delay = delay, .gigabits = gigabits},
                    .warm_up = 100 * delay,
                    .measured = std::min<Duration>(3000 * delay, 4s),
                    .later_delay = 3},
                   {.least_share = 0.9}});
  }
  for (const auto& [cubic, name] : {std::pair(kFirst, "first"), {kLater, "later"}}) {
    for (const auto& [gigabits, buffer] : {std::pair(0.2, 1 * kMiB), {1.0, 2 * kMiB}}) {
      all.push_back(
          {fmt::format("{} Gb/s, {} MiB buffer, CUBIC starts {}", gigabits, buffer / kMiB, name),
           {.wire = {.delay = 25us, .gigabits = gigabits, .switch_buffer = buffer, .host_gigabits = 10},
            .warm_up = 2s,
            .measured = 8s,
            .cubic = cubic},
           {.least_share = 0.25, .most_share = 0.75},
           gigabits < 1});
    }
  }
  all.push_back({"0.2 Gb/s, after CUBIC has left",
                 {.wire = {.delay = 25us, .gigabits = 0.2, .switch_buffer = kMiB, .host_gigabits = 10},
                  .warm_up = 6s,
                  .measured = 1s,
                  .cubic = kLeaves},
                 {.least_share = 0.95, .longest_wait = 1ms}});
}

void add_incasts(std::vector<Trial>& all) {
  for (const size_t threshold : {size_t{0}, 150 * kKiB}) {
    for (const Duration stagger : {0us, 30us}) {
      // Those that come late never see this queue empty, and only ECN tells them.
      const bool is_misled = threshold == 0 && stagger > 0us;
      all.push_back({fmt::format("256 to 1, 100 Gb/s, 1 MiB buffer{}{}", threshold > 0 ? ", ECN" : "",
                                 stagger > 0us ? ", one by one" : ""),
                     {.wire = {.switch_buffer = kMiB, .ecn_threshold = threshold},
                      .senders = 256,
                      .warm_up = 10ms,
                      .measured = 30ms,
                      .stagger = stagger},
                     is_misled ? Goals{.least_share = 0.9}
                               : Goals{.least_share = 0.9, .least_fairness = 0.95, .most_resent = 0.03},
                     (threshold > 0) == (stagger > 0us)});
    }
  }
  const Wire slow{.delay = 10us, .gigabits = 1, .switch_buffer = 128 * kKiB, .host_gigabits = 10};
  const Goals of_slow{.least_share = 0.85, .least_fairness = 0.95, .most_resent = 0.03};
  all.push_back({"7 to 1, 1 Gb/s, 128 KiB buffer", {slow, 7, 20ms, 500ms}, of_slow});
  all.push_back({"7 to 1, the same with messages of 8 KB", {slow, 7, 20ms, 500ms, 8000}, of_slow});
  all.push_back({"7 to 1, the same in phases",
                 {.wire = slow, .senders = 7, .measured = 500ms, .in_phases = true},
                 of_slow});
  all.push_back({"32 to 1 in phases, 100 Gb/s, 1 MiB buffer",
                 {.wire = {.switch_buffer = kMiB}, .senders = 32, .measured = 30ms, .in_phases = true},
                 {.least_share = 0.85, .most_resent = 0.03}});
  all.push_back({"16 to 1, 100 Gb/s, 128 KiB buffer",
                 {{.switch_buffer = 128 * kKiB}, 16, 2ms, 10ms},
                 {.least_share = 0.87, .most_resent = 0.06}});
  all.push_back({"8 to 1, 100 Gb/s, beside small messages",
                 {{}, 8, 2ms, 20ms},
                 {.least_share = 0.95, .least_fairness = 0.95, .longest_wait = 50us}});
  all.push_back({"32 to 1, 2 Gb/s, one by one, for 12 s",
                 {.wire = {.gigabits = 2}, .senders = 32, .warm_up = 8s, .measured = 4s, .stagger = 47ms},
                 {.least_share = 0.9, .least_fairness = 0.9, .longest_wait = 500us},
                 false});
  all.push_back(
      {"4 to 1, 1 Gb/s, 10 ms, one by one",
       {.wire = {.delay = 5ms, .gigabits = 1}, .senders = 4, .warm_up = 4s, .measured = 6s, .stagger = 300ms},
       {.least_share = 0.9, .least_fairness = 0.7, .most_resent = 0.03},
       false});
}

}  // namespace

std::vector<Trial> scorecard() {
  std::vector<Trial> all;
  add_single_flows(all);
  add_foreign_delay(all);
  add_incasts(all);
  return all;
}

}  // namespace sluice::sim
