#include "tests/sim/pair.hpp"
#include "tests/support/heap.hpp"

namespace sluice::sim {
namespace {

constexpr size_t kPeers = 10'000;

void pass(core::Core& from, core::Core& to) {
  std::array<PacketBuffer, 8> packets;
  std::array<std::array<std::byte, wire::kEthernetPacket>, packets.size()> space{};
  for (size_t i = 0; i < packets.size(); i++) packets[i].data = space[i].data();
  to.poll({std::span(packets).first(from.transmit(packets))});
}

TEST(Scale, APeerNeverContactedCostsAtMost128Bytes) {
  Network network;
  Host& host = network.add_host();
  const size_t before = heap_in_use();
  for (uint32_t i = 1; i <= kPeers; i++) host.core.add_peer(wire::encode({.socket = {i, 1}, .id = i}));
  const size_t each = (heap_in_use() - before) / kPeers;
  std::printf("%zu bytes a peer\n", each);
  EXPECT_LE(each, 128);
  network.run_for(1s);
  EXPECT_EQ(host.counters.tx_frames, 0);
}

// The peers are made one at a time and thrown away, so what stays on the heap is the hub's.
TEST(Scale, AnIdlePeerCostsAtMost4KiBAndIsNotPolled) {
  Network network;
  network.steps_per_check = kStepsPerCheckAtScale;
  Host& hub = network.add_host();
  const size_t before = heap_in_use();
  for (uint32_t i = 1; i <= kPeers; i++) {
    Network elsewhere(i + 1);
    Host& peer = elsewhere.add_host({.local = {i, 1}});
    hub.core.send({.peer = hub.peer(peer), .mode = SendMode::kInject}, false);
    for (int step = 0; step < 3; step++) {
      pass(hub.core, peer.core);
      pass(peer.core, hub.core);
    }
    ASSERT_EQ(peer.counters.rx_messages, 1);
  }
  const size_t each = (heap_in_use() - before) / kPeers;
  std::printf("%zu bytes a peer\n", each);
  // That counts 1 KiB for each of its two keys. How much more they take is up to their library.
#ifdef SLUICE_IPSEC_MB_KEY_SIZE
  constexpr size_t kMoreForAKey = std::max<size_t>(sizeof(security::Gcm), 1024) - 1024;
#else
  constexpr size_t kMoreForAKey = 768;
#endif
  EXPECT_LE(each, 4096 + 2 * kMoreForAKey);

  // Once the first timers have run out, nothing is ready and no timer is near: a poll has nothing to visit.
  network.run_for(200ms);
  const uint64_t packets = hub.counters.tx_frames;
  uint64_t polls = 0;
  hub.after_poll = [&] { polls++; };
  network.run_for(500ms);
  EXPECT_LE(polls, 6);
  EXPECT_FALSE(hub.core.has_output());
  EXPECT_EQ(hub.counters.tx_frames, packets);
}

TEST(Scale, AConnectionThatFallsIdleGivesBackWhatLongPacketsTook) {
  constexpr size_t kCount = 200;
  Network network;
  Host& hub = network.add_host();
  std::vector<Host*> peers;
  while (peers.size() < kCount) peers.push_back(&network.add_host());
  const auto payload = pattern(1200);
  std::vector<std::byte> buffer(payload.size());
  const auto heap_after_sending = [&](size_t size) {
    for (Host* peer : peers) {
      peer->receive(hub, buffer);
      hub.send(*peer, Bytes(payload).first(size), 0, SendMode::kInject);
      network.run_for(1ms);
      EXPECT_EQ(peer->received.size(), 1);
      peer->received.clear();
    }
    network.run_for(3s);
    return heap_in_use();
  };
  const size_t before = heap_after_sending(8);
  EXPECT_LE(heap_after_sending(payload.size()), before + kCount * 256);
}

TEST(Scale, PeersThatHaveClosedGiveBackTheirSessionsAndDelayNoHeartbeat) {
  constexpr size_t kCount = 3000;
  Network network;
  network.steps_per_check = kStepsPerCheckAtScale;
  Host& hub = network.add_host({.peer_timeout = 20s});
  const size_t before = heap_in_use();
  for (uint32_t i = 1; i <= kCount; i++) {
    Network elsewhere(i + 1);
    Host& client = elsewhere.add_host({.local = {i, 1}});
    hub.post(Receive{});
    client.core.send({.peer = client.peer(hub), .mode = SendMode::kInject}, false);
    for (int step = 0; step < 4; step++) {
      client.core.close();
      pass(client.core, hub.core);
      pass(hub.core, client.core);
    }
  }
  ASSERT_EQ(std::exchange(hub.received, {}).size(), kCount);
  network.run_for(45s);
  const size_t each = (heap_in_use() - before) / kCount;
  std::printf("%zu bytes a peer\n", each);
  EXPECT_LE(each, 2048);
  EXPECT_THAT(hub.reports, testing::IsEmpty());
  EXPECT_EQ(hub.core.peer_stats().front().state, "closed");

  network.add_host().send(hub, {});
  network.run_for(10'500ms);
  EXPECT_GE(hub.counters.heartbeats, 10);
}

TEST(Scale, AFloodAtARankThatDoesNotReceiveIsHeldAtTheSender) {
  for (const size_t size : {size_t{8}, size_t{1000}, kEagerLimit}) {
    Pair pair;
    pair.network.steps_per_check = kStepsPerCheckAtScale;
    pair.connect();
    const auto payload = pattern(size);
    const size_t before = heap_in_use();
    uint64_t accepted = 0;
    while (accepted * message::credit_cost(size) < (256 << 20) &&
           pair.a.send(pair.b, payload, 0, SendMode::kInject) == Status::kOk) {
      if (++accepted % 64 == 0) pair.network.run_for(20us);
    }
    pair.network.run_for(10ms);
    EXPECT_LT(accepted * message::credit_cost(size), 40 << 20);
    EXPECT_LT(heap_in_use() - before, 128 << 20) << "both ends together";

    std::vector<std::byte> buffer(size);
    for (int i = 0; i < 20'000 && pair.b.received.size() < accepted / 2; i++) {
      pair.b.receive(pair.a, buffer);
      pair.network.run_for(10us);
    }
    EXPECT_EQ(pair.a.send(pair.b, payload, 0, SendMode::kInject), Status::kOk)
        << "receiving makes room again";
  }
}

TEST(Scale, AFloodOfRequestsIsPausedUntilSomethingWaitsBehindIt) {
  constexpr uint64_t kCount = 400'000;
  Pair pair;
  pair.network.steps_per_check = kStepsPerCheckAtScale;
  pair.connect();
  MessageInfo found;
  pair.b.core.probe({}, found, nullptr);
  pair.network.run_for(200ms);
  const auto payload = pattern(1024);
  for (uint64_t tag = 0; tag < kCount; tag++) pair.a.send(pair.b, payload, tag);
  pair.network.run_for(100s);
  EXPECT_LT(pair.b.counters.rx_messages, 170'000);

  pair.network.wire.loss = 0.05;
  std::vector<std::byte> buffer(payload.size());
  pair.b.receive(pair.a, buffer, kCount - 1);
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.b.received.empty(); }, 1s));
  EXPECT_EQ(buffer, payload);
}

}  // namespace
}  // namespace sluice::sim
