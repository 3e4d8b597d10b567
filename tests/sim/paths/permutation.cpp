#include "tests/sim/paths/permutation.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace sluice::sim {
namespace {

constexpr size_t kLeafSwitches = 8;
constexpr size_t kHostsPerLeaf = 16;
constexpr size_t kHosts = kLeafSwitches * kHostsPerLeaf;

// Who each host sends to. None sends to itself.
std::vector<size_t> draw_targets(std::mt19937_64& random) {
  std::vector<size_t> targets(kHosts);
  std::iota(targets.begin(), targets.end(), 0);
  for (size_t i = kHosts - 1; i > 0; i--) std::swap(targets[i], targets[random() % i]);
  return targets;
}

Duration ideal_time(size_t message, const Wire& wire) {
  const size_t packets = message / (wire::kEthernetPacket - wire::kOverhead) + 1;
  const auto bits = static_cast<double>(8 * (message + packets * (wire::kOverhead + kLinkOverhead)));
  return scaled(1ns, bits / wire.gigabits);
}

}  // namespace

PermutationScore play(const Permutation& permutation) {
  Network network(permutation.seed);
  network.steps_per_check = kStepsPerCheckAtScale;
  network.wire = {
      .delay = 1us, .switch_buffer = 1 << 20, .ecn_threshold = permutation.marks ? 100 * size_t{1024} : 0};
  if (!permutation.sprays) network.source_ports = 1;
  LeafSpine& fabric = network.fabric.emplace(kLeafSwitches, kHostsPerLeaf, kHostsPerLeaf);
  if (permutation.has_slow_link)
    fabric.up[0][0].gigabits = fabric.down[0][0].gigabits = network.wire.gigabits / 10;
  std::vector<Host*> hosts;
  while (hosts.size() < kHosts) hosts.push_back(&network.add_host());
  for (Host* host : hosts) host->line_meter = LineMeter(permutation.has_short_nic_queue ? 100'000 : 0);

  const std::vector<size_t> targets = draw_targets(network.random);
  const std::vector<std::byte> payload = pattern(permutation.message);
  std::vector<std::byte> buffer(payload.size());
  std::vector<Duration> times;
  for (size_t i = 0; i < kHosts; i++) {
    Host& target = *hosts[targets[i]];
    target.after_poll = [&] {
      if (!std::exchange(target.received, {}).empty()) times.push_back(network.now());
    };
    target.receive(*hosts[i], buffer);
    hosts[i]->send(target, payload);
  }
  if (!network.run_until([&] { return times.size() == kHosts; }, 10s)) throw Error("the permutation hangs");

  const Duration ideal = ideal_time(payload.size(), network.wire);
  PermutationScore score{ratio(times.back(), ideal), ratio(times[kHosts / 2], ideal), 0,
                         network.switch_drops};
  for (const Host* host : hosts) score.resent += host->counters.retransmits;
  return score;
}

}  // namespace sluice::sim
