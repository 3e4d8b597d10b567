// Spreading over source ports, and leaving those that are dead, lossy or slow.
#include <set>

#include "tests/sim/paths/permutation.hpp"
#include "tests/sim/paths/rig.hpp"
#include "tests/sim/workload.hpp"

namespace sluice::sim {
namespace {

TEST(Spraying, OnlyABusyConnectionSpreadsAndItsBatchesStayWhole) {
  Pair pair({.sends_by_system_call = true});
  std::set<uint8_t> ports;
  size_t cut_batches = 0;
  size_t in_run = 0;
  std::pair<uint8_t, Time> last;
  pair.network.filter = [&](const Departure& packet) {
    ports.insert(packet.source_port);
    if (header_of(packet.bytes).type != wire::PacketType::kBulk) return true;
    const auto [port, time] = std::exchange(last, {packet.source_port, pair.network.now()});
    if (port != packet.source_port && time == pair.network.now() && in_run < 16) cut_batches++;
    in_run = port == packet.source_port ? in_run + 1 : 1;
    return true;
  };
  for (int i = 0; i < 50; i++) ASSERT_TRUE(pair.transfers(60'000));
  EXPECT_EQ(ports, std::set<uint8_t>{0});
  ASSERT_TRUE(pair.transfers(16 << 20));
  EXPECT_EQ(ports.size(), kMaxSourcePorts);
  EXPECT_LE(cut_batches, 2 * kMaxSourcePorts) << "only a port on trial gets a short run";
}

TEST(Spraying, WhereItCostsTheHostsItWaitsForCongestion) {
  for (const double port : {100.0, 1.0}) {
    Pair pair({.attachment = {.first_port_is_fastest = true}});
    pair.a.line_meter = LineMeter(10'000);  // as a processor limits the kernel
    pair.b.nics[0].set_speed(port);
    ASSERT_TRUE(pair.transfers(8 << 20));
    EXPECT_EQ(paths_of(pair.a)[0].source_ports, port < 10 ? kMaxSourcePorts : 1);
  }
}

TEST(Spraying, AnEndpointSpraysToAtMost32PeersInHalfAMinute) {
  Network network;
  network.steps_per_check = kStepsPerCheckAtScale;
  Host& hub = network.add_host();
  std::set<IpAddress> sprayed;
  network.filter = [&](const Departure& packet) {
    if (&packet.from == &hub && packet.source_port != 0) sprayed.insert(packet.to.ip);
    return true;
  };
  const auto payload = pattern(1 << 20);
  std::vector<std::byte> buffer(payload.size());
  const auto send_to_a_new_peer = [&] {
    Host& peer = network.add_host();
    peer.receive(hub, buffer);
    hub.send(peer, payload);
    ASSERT_TRUE(network.run_until([&] { return !peer.received.empty(); }, 1s));
  };
  for (int i = 0; i < 40; i++) send_to_a_new_peer();
  EXPECT_EQ(sprayed.size(), 32);
  network.run_for(32s);
  send_to_a_new_peer();
  EXPECT_EQ(sprayed.size(), 33);
}

// Twelve ranks exchange messages of all sizes. Each seed kills another quarter of the routes.
TEST(Spraying, AQuarterOfTheRoutesMayBeDeadFromTheStartOrDieInMidJob) {
  uint64_t port_changes = 0;
  for (uint64_t seed = 1; seed <= 6; seed++) {
    const Outcome outcome =
        run({.seed = seed, .hosts = 12, .rounds = 3, .dead_routes = 0.25, .routes_die_at = seed % 2 * 30us});
    EXPECT_EQ(outcome.failure, "");
    port_changes += outcome.counters.port_changes;
  }
  EXPECT_GT(port_changes, 5);
}

TEST(Spraying, AStreamLeavesDeadPortsAndComesBackToThem) {
  Pair pair;
  pair.network.wire.gigabits = 2;
  Stream stream(pair, 1 << 20, 2);
  const double before = (stream.gigabits_over(50ms), stream.gigabits_over(100ms));
  const Duration usual_gap = stream.stall_over(20ms);
  pair.network.filter = [](const Departure& packet) { return packet.source_port % 4 != 0; };
  EXPECT_LT(stream.stall_over(100ms), 30ms + usual_gap);
  const uint64_t resent = pair.a.counters.retransmits;
  EXPECT_GT(stream.gigabits_over(200ms), 0.95 * before);
  EXPECT_EQ(pair.a.counters.retransmits, resent) << "only challenges try them";
  EXPECT_EQ(paths_of(pair.a)[0].source_ports, 24);
  pair.network.filter = nullptr;
  pair.network.run_for(1100ms);
  EXPECT_EQ(paths_of(pair.a)[0].source_ports, 32);
  EXPECT_TRUE(pair.a.reports.empty());
}

TEST(Spraying, LossyPortsGetLittle) {
  Pair pair;
  std::array<uint64_t, 2> packets{};
  pair.network.filter = [&](const Departure& packet) {
    const bool is_lossy = &packet.from == &pair.a && packet.source_port % 4 == 1;
    packets[is_lossy]++;
    return !is_lossy || pair.network.random() % 5 != 0;
  };
  Stream stream(pair, 1 << 20, 4);
  stream.gigabits_over(10ms);
  packets = {};
  EXPECT_GT(stream.gigabits_over(10ms), 80);
  EXPECT_LT(packets[1] * 20, packets[0]);
}

// The permutations take minutes under ASan, and reach no code that the other tests miss.
#ifndef __SANITIZE_ADDRESS__
TEST(Spraying, TheSlowestFlowOfAPermutationIsNearTheIdeal) {
  const PermutationScore score = play(Permutation{});
  EXPECT_LE(score.slowest, 1.3);
  EXPECT_EQ(score.resent, 0) << "packets overtake each other all the time";
}

TEST(Spraying, OneLinkAtATenthOfItsSpeedCostsAPermutationLittle) {
  const PermutationScore score = play(Permutation{.has_slow_link = true});
  EXPECT_LE(score.slowest, 1.5);
  EXPECT_LE(score.resent, score.dropped * 11 / 10);
}
#endif

TEST(Spraying, AnIdleLinkToABusyHostDoesNotProbeWithoutEnd) {
  Pair pair;
  pair.connect();
  pair.a.poll_gap = 100us;
  pair.b.poll_gap = 7ms;
  // So that probes are on their way whenever an ack comes.
  pair.network.wire.delay = 500us;
  const uint64_t before = pair.a.counters.tx_frames + pair.b.counters.tx_frames;
  pair.network.run_for(10s);
  EXPECT_LT(pair.a.counters.tx_frames + pair.b.counters.tx_frames - before, 200);
}

}  // namespace
}  // namespace sluice::sim
