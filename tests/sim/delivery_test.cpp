#include "tests/sim/pair.hpp"
#include "tests/sim/workload.hpp"

namespace sluice::sim {
namespace {

using wire::PacketType;

TEST(Delivery, HoldsOnEveryKindOfWire) {
  for (uint64_t seed = 1; seed <= 300; seed++) ASSERT_EQ(run(Workload::from_seed(seed)).failure, "");
}

TEST(Delivery, ACleanWireShowsNoDropOrResend) {
  const Outcome outcome = run({.hosts = 4, .rounds = 20});
  ASSERT_EQ(outcome.failure, "");
  outcome.counters.for_each([](std::string_view name, uint64_t value) {
    EXPECT_TRUE(value == 0 || !(name.starts_with("drop_") || name == "retransmits")) << name;
  });
}

TEST(Delivery, CountsEachFaultUnderItsCause) {
  const Outcome outcome = run({.rounds = 20, .wire = {.loss = 0.02, .corrupt = 0.05, .duplicate = 0.02}});
  ASSERT_EQ(outcome.failure, "");
  EXPECT_GT(outcome.counters.retransmits, 0);
  EXPECT_GT(outcome.counters.drop_crc, 0);
  EXPECT_GT(outcome.counters.drop_replay, 0);
  EXPECT_EQ(outcome.counters.drop_auth + outcome.counters.drop_foreign + outcome.counters.drop_malformed, 0);
}

TEST(Delivery, ASeedRepeatsExactly) {
  const Outcome first = run(Workload::from_seed(7));
  const Outcome second = run(Workload::from_seed(7));
  EXPECT_EQ(std::memcmp(&first.counters, &second.counters, sizeof(Counters)), 0);
}

TEST(Delivery, EverySizeAroundAPacketCrosses) {
  Pair pair;
  pair.network.wire.loss = 0.05;
  for (size_t size = 0; size < 3000; size++) ASSERT_TRUE(pair.transfers(size)) << size;
}

// Packet numbers and lane offsets cross the wire as 32 bits, and keys change with the number.
TEST(Wraps, NumbersOffsetsAndKeysRollOverUnderFaults) {
  for (const uint64_t wrap : {uint64_t{1} << 24, uint64_t{1} << 31, uint64_t{1} << 32, uint64_t{1} << 48}) {
    for (uint64_t seed = 1; seed <= 5; seed++) {
      Workload workload{
          .seed = seed, .large_share = 0.5, .wire = {.loss = 0.05, .duplicate = 0.05, .reorder = 0.1}};
      workload.config.epochs = {.shift = 8, .first_number = wrap - 10 * seed};
      workload.config.first_offset = wrap - 1000 * seed;
      const Outcome outcome = run(workload);
      ASSERT_EQ(outcome.failure, "") << wrap;
      ASSERT_EQ(outcome.counters.drop_auth + outcome.counters.drop_malformed, 0) << wrap;
    }
  }
}

TEST(Wraps, ALatePacketOfOneTransferNeverLandsInTheNext) {
  Pair pair;
  Packet late;
  pair.network.tap = [&](Host&, const Packet& packet) {
    if (header_of(packet).type != PacketType::kBulk || !late.empty()) return true;
    late = packet;
    return false;
  };
  ASSERT_TRUE(pair.transfers(100'000));
  pair.network.tap = [&](Host&, const Packet& packet) {
    if (header_of(packet).type == PacketType::kBulk && header_of(packet).offset > 120'000 && !late.empty()) {
      pair.network.inject(pair.b, std::exchange(late, {}));
    }
    return true;
  };
  EXPECT_TRUE(pair.transfers(100'000));
  EXPECT_EQ(pair.b.counters.needless_retransmits, 1);
}

TEST(Matching, TheLastMessageCanBeReceivedFirstWithoutCredit) {
  Pair pair;
  const auto payload = pattern(4000);
  constexpr uint64_t kCount = 3000;
  for (uint64_t tag = 0; tag < kCount; tag++)
    ASSERT_EQ(pair.a.send(pair.b, payload, tag, SendMode::kInject), Status::kOk);
  EXPECT_GT(pair.a.counters.credit_stalls, 0);
  for (uint64_t tag = kCount; tag-- > 0;) {
    std::vector<std::byte> buffer(payload.size());
    pair.b.receive(pair.a, buffer, tag);
    ASSERT_TRUE(pair.network.run_until([&] { return pair.b.received.size() == kCount - tag; }, 1s));
    ASSERT_EQ(buffer, payload);
  }
}

TEST(Matching, AWildcardTakesTheOldestOfAllPeers) {
  Pair pair;
  Host& c = pair.network.add_host();
  for (Host* sender : {&c, &pair.a, &c}) {
    sender->send(pair.b, {}, 5);
    pair.network.run_for(1ms);
  }
  for (const Host* sender : {&c, &pair.a, &c}) {
    pair.b.post(Receive{.selector = {.tag = 5}});
    EXPECT_EQ(pair.b.received.back().message.peer, pair.b.peer(*sender));
  }
}

TEST(Matching, CancelTakesOnlyAReceiveThatHasNotMatched) {
  Pair pair;
  std::array<std::byte, 8> first{}, second{};
  const PeerId from = pair.b.peer(pair.a);
  pair.b.post(Receive{{from}, first, {&first}});
  pair.b.post(Receive{{from}, second, {&second}});
  EXPECT_TRUE(pair.b.core.cancel(&first));
  pair.a.send(pair.b, pattern(8));
  pair.network.run_for(1ms);
  EXPECT_FALSE(pair.b.core.cancel(&second));
  ASSERT_EQ(pair.b.received.size(), 2);
  EXPECT_EQ(pair.b.received[0].status, Status::kCancelled);
  EXPECT_EQ(pair.b.received[1].ticket.context, &second);
  EXPECT_THAT(first, testing::Each(std::byte{0}));
}

TEST(Matching, UntaggedMessagesAndReceivesMatchOnlyEachOther) {
  Pair pair;
  pair.b.post(Receive{.selector = {.ignore = ~uint64_t{0}}});
  pair.a.post(Send{.peer = pair.a.peer(pair.b), .envelope = {.untagged = true}});
  pair.network.run_for(1ms);
  EXPECT_TRUE(pair.b.received.empty());
  pair.b.post(Receive{.selector = {.untagged = true}});
  ASSERT_EQ(pair.b.received.size(), 1);
  EXPECT_TRUE(pair.b.received[0].message.envelope.untagged);
}

TEST(Matching, ASharedBufferIsReleasedOnlyByItsLastCompletion) {
  Pair pair;
  const std::array messages = {pattern(10), pattern(300'000), pattern(20), pattern(30)};
  std::vector<std::byte> buffer(300'100);
  MultiRecv shared{.least_room = 80};
  pair.a.send(pair.b, messages[0]);
  pair.network.run_for(1ms);
  pair.b.post(Receive{.buffer = buffer, .multi_recv = &shared});
  for (int i = 1; i < 4; i++) pair.a.send(pair.b, messages[i]);
  ASSERT_TRUE(pair.network.run_until([&] { return pair.b.received.size() == 2; }, 1ms));
  EXPECT_TRUE(shared.ended && !shared.is_released()) << "the large message is still on its way";
  pair.network.run_for(1ms);
  EXPECT_TRUE(shared.is_released());
  ASSERT_EQ(pair.b.received.size(), 3);
  auto place = buffer.begin();
  for (int i = 0; i < 3; place += std::ssize(messages[i++]))
    EXPECT_TRUE(std::equal(messages[i].begin(), messages[i].end(), place));
}

TEST(Matching, ASendCanWaitForArrivalWithoutWaitingForAReceive) {
  Pair pair;
  pair.b.stop();
  pair.a.send(pair.b, {}, 0, SendMode::kArrived);
  pair.network.run_for(10ms);
  EXPECT_TRUE(pair.a.sent.empty());
  pair.b.resume();
  pair.network.run_for(1ms);
  EXPECT_EQ(pair.a.sent.size(), 1);
}

TEST(Sharing, ALoneMessageLeavesAtOnceAndARunSharesPackets) {
  Pair pair;
  pair.connect();
  const uint64_t before = pair.a.counters.tx_frames;
  pair.a.send(pair.b, pattern(8));
  EXPECT_EQ(pair.a.counters.tx_frames, before + 1);
  for (int i = 1; i < 100; i++) pair.a.send(pair.b, pattern(8));
  pair.network.run_for(1ms);
  EXPECT_EQ(pair.b.counters.rx_messages, 101);
  EXPECT_LE(pair.a.counters.tx_frames, before + 7);
}

TEST(Sharing, ARunIsEndedByTimeInTheApplicationButNotInTheDriver) {
  const auto packets_for_100_sends = [](Duration transmitting, Duration polling) {
    Pair pair;
    pair.connect();
    const uint64_t before = pair.a.counters.tx_frames;
    pair.a.stop();  // it makes no poll between its sends
    for (int i = 0; i < 100; i++) {
      pair.a.send(pair.b, pattern(8));
      pair.network.run_for(30us);
      pair.a.core.on_transmitted(transmitting);
      pair.a.core.on_polled_within_send(polling);
    }
    return pair.a.counters.tx_frames - before;
  };
  EXPECT_EQ(packets_for_100_sends(0us, 0us), 100);
  EXPECT_LE(packets_for_100_sends(30us, 0us), 7);
  EXPECT_LE(packets_for_100_sends(0us, 30us), 7);
}

TEST(Sharing, ASmallMessagePassesALongTransfer) {
  Pair pair;
  const auto large = pattern(32 << 20);
  std::vector<std::byte> buffer(large.size());
  pair.b.receive(pair.a, buffer, 1);
  pair.b.receive(pair.a, {}, 2);
  pair.a.send(pair.b, large, 1);
  pair.network.run_for(500us);
  pair.a.send(pair.b, {}, 2);
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.b.received.empty(); }, 200us));
  EXPECT_EQ(pair.b.received[0].message.envelope.tag, 2);
}

TEST(Sharing, SendsToSelfNeverTouchTheWire) {
  Network network;
  Host& host = network.add_host();
  const auto payload = pattern(3 << 20);
  std::vector<std::byte> buffer(payload.size());
  host.send(host, payload);
  host.receive(host, buffer);
  network.run_for(1ms);
  EXPECT_TRUE(buffer == payload);
  EXPECT_EQ(host.sent.size(), 1);
  EXPECT_EQ(host.counters.tx_frames, 0);
}

TEST(PathMtu, FindsAPathNarrowerThanTheInterface) {
  for (const uint32_t path : {548U, 972U, 1372U, 1472U, 4000U, 8972U}) {
    Pair pair({.max_packet = wire::kMaxPacket});
    pair.network.wire.path_packet = path;
    for (int i = 0; i < 8; i++) ASSERT_TRUE(pair.transfers(4 << 20)) << path;
    EXPECT_THAT(pair.a.core.peer_stats()[0].packet_size,
                testing::AllOf(testing::Le(path), testing::Gt(path - 17)));
  }
}

TEST(PathMtu, RecoversFromABlackHoleAndGrowsBack) {
  Pair pair({.max_packet = wire::kMaxPacket});
  ASSERT_TRUE(pair.transfers(1 << 20));
  pair.network.wire.path_packet = 1200;
  ASSERT_TRUE(pair.transfers(4 << 20, 100ms));
  EXPECT_GT(pair.a.counters.mtu_black_holes, 0);
  pair.network.wire.path_packet = wire::kMaxPacket;
  pair.network.run_for(5s);
  ASSERT_TRUE(pair.transfers(1 << 20));
  EXPECT_EQ(pair.a.core.peer_stats()[0].packet_size, wire::kMaxPacket);
}

TEST(PathMtu, NeverExceedsThePeersInterface) {
  Network network;
  Host& jumbo = network.add_host({.max_packet = wire::kMaxPacket});
  Host& plain = network.add_host();
  size_t largest = 0;
  network.tap = [&](Host&, const Packet& packet) { return largest = std::max(largest, packet.size()); };
  for (int i = 0; i < 10; i++) jumbo.send(plain, pattern(2000));
  network.run_for(10ms);
  EXPECT_EQ(largest, wire::kEthernetPacket);
}

}  // namespace
}  // namespace sluice::sim
