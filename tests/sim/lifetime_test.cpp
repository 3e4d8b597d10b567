#include "tests/sim/pair.hpp"

namespace sluice::sim {
namespace {

using testing::Each;
using testing::Field;
using testing::IsEmpty;
using testing::SizeIs;

const core::Config kImpatient{.peer_timeout = 2s};

TEST(DeadPeer, FailsEverythingThatDependsOnItWithOneLine) {
  Pair pair(kImpatient);
  Host& other = pair.network.add_host(kImpatient);
  pair.connect();
  const auto large = pattern(8 << 20);
  std::vector<std::byte> buffer(large.size());
  pair.b.send(pair.a, large, 1);
  pair.b.send(pair.a, large, 2);
  pair.a.receive(pair.b, buffer, 1);
  pair.a.receive(pair.b, {}, 3);
  pair.a.post(Receive{.selector = {.tag = 4}});
  pair.a.receive(other, {}, 5);
  pair.a.send(pair.b, large);
  pair.network.run_for(100us);
  pair.b.stop();

  pair.network.run_for(1990ms);
  EXPECT_THAT(pair.a.received, IsEmpty());
  pair.network.run_for(600ms);
  const auto failed = Each(Field(&Completion::status, Status::kPeerLost));
  EXPECT_THAT(pair.a.received, testing::AllOf(SizeIs(3), failed));
  EXPECT_THAT(pair.a.sent, testing::AllOf(SizeIs(1), failed));
  EXPECT_THAT(pair.a.reports,
              testing::ElementsAre(testing::StartsWith("lost peer 10.0.0.2:7000: no answer")));

  MessageInfo found;
  EXPECT_EQ(pair.a.send(pair.b, {}), Status::kPeerLost);
  EXPECT_EQ(pair.a.receive(pair.b, {}, 9), Status::kPeerLost);
  EXPECT_EQ(pair.a.core.probe({.tag = 9}, found, nullptr), Status::kPeerLost);
  pair.a.receive(pair.b, buffer, 2);
  EXPECT_EQ(pair.a.received.back().status, Status::kPeerLost) << "its request came, but the bytes never will";
  pair.a.core.ack_peer_failures();
  EXPECT_EQ(pair.a.core.probe({.tag = 9}, found, nullptr), Status::kNoMessage);
  other.send(pair.a, {}, 5);
  pair.network.run_for(1ms);
  EXPECT_EQ(pair.a.received.back().status, Status::kOk);
}

TEST(DeadPeer, FailsWildcardsUnlessItIsKnownToBeOfAnotherJob) {
  for (const auto& [own, other, spared] :
       {std::tuple(1U, wire::kMaxJobId, true), {1, 1, false}, {1, 0, false}, {0, 1, false}}) {
    Network network;
    Host& server = network.add_host({.job = own, .peer_timeout = 2s});
    Host& client = network.add_host({.job = other});
    server.post(Receive{});
    server.receive(client, {}, 1);
    network.run_for(1ms);
    client.stop();
    network.run_for(3s);
    EXPECT_THAT(server.received, SizeIs(spared ? 1 : 2)) << own << " and " << other;
    EXPECT_EQ(server.post(Receive{}), spared ? Status::kOk : Status::kPeerLost);
    EXPECT_EQ(server.receive(client, {}), Status::kPeerLost);
  }
}

TEST(DeadPeer, FailsABlockedReceiveOnAnIdleLink) {
  Pair pair(kImpatient);
  pair.connect();
  pair.b.receive(pair.a, {});
  pair.a.stop();
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.b.received.empty(); }, 3s));
  EXPECT_EQ(pair.b.received[0].status, Status::kPeerLost);
}

TEST(DeadPeer, ThatWasNeverReachedIsNamedWithBothAddresses) {
  Pair pair(kImpatient);
  pair.b.stop();
  pair.a.receive(pair.b, {});
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.a.received.empty(); }, 3s));
  EXPECT_TRUE(pair.a.has_reported("10.0.0.2:7000: it cannot be reached from 10.0.0.1:7000"));
}

TEST(DeadPeer, IsNotReportedIfNothingEverDependedOnIt) {
  Pair pair(kImpatient);
  pair.b.stop();
  pair.a.post(Receive{{pair.a.peer(pair.b)}, {}, {&pair}});
  pair.a.core.cancel(&pair);
  pair.network.run_for(10s);
  EXPECT_THAT(pair.a.reports, IsEmpty());
}

TEST(DeadPeer, ThatWasNeverReachedFailsALoopOfProbes) {
  for (const Duration pause : {200us, 5000us, 3'000'000us}) {
    Pair pair(kImpatient);
    pair.b.stop();
    MessageInfo found;
    while (pair.a.core.probe({pair.a.peer(pair.b)}, found, nullptr) == Status::kNoMessage) {
      ASSERT_LT(pair.network.now(), 2100ms + 2 * pause);
      pair.network.run_for(pause);
    }
  }
}

TEST(DeadPeer, IsNotKeptAliveByReplayedPackets) {
  Pair pair(kImpatient);
  Packet last;
  pair.network.tap = [&](Host& from, const Packet& packet) {
    return &from == &pair.b ? (last = packet, true) : true;
  };
  pair.connect();
  pair.b.stop();
  for (int i = 0; i < 30; i++) {
    pair.network.inject(pair.a, last);
    pair.network.run_for(100ms);
  }
  EXPECT_EQ(pair.a.counters.peers_lost, 1);
}

TEST(DeadPeer, IsLostSoonerOnEvidenceWhichCannotHarmALiveOne) {
  Pair pair;
  pair.connect();
  pair.a.core.on_peer_error({PeerError::Kind::kRefused, pair.b.socket});
  pair.network.run_for(5s);
  EXPECT_TRUE(pair.transfers(8));
  pair.b.stop();
  pair.a.core.on_peer_error({PeerError::Kind::kRefused, pair.b.socket});
  pair.network.run_for(1200ms);
  EXPECT_TRUE(pair.a.has_reported("no longer listens"));

  pair.b.core.on_peer_error({PeerError::Kind::kGone, pair.a.socket});
  EXPECT_TRUE(pair.b.has_reported("its process has ended"));
}

TEST(DeadPeer, ARestartOnTheSamePortIsANewPeer) {
  Pair pair;
  pair.connect();
  pair.a.receive(pair.b, {});
  pair.b.stop();
  Host& reborn = pair.network.add_host({.local = pair.b.socket});
  reborn.send(pair.a, {});
  pair.network.run_for(1200ms);
  ASSERT_THAT(pair.a.received, SizeIs(1));
  EXPECT_EQ(pair.a.received[0].status, Status::kPeerLost);
  pair.a.receive(reborn, {});
  EXPECT_EQ(pair.a.received.back().status, Status::kOk);
  EXPECT_GT(reborn.counters.drop_foreign, 0);
}

TEST(Hang, APathThatPassesProbesAndNoDataIsReported) {
  Pair pair({.peer_timeout = 200ms});
  pair.connect();
  pair.network.wire.path_packet = 300;
  EXPECT_FALSE(pair.transfers(100'000, 300ms));
  EXPECT_TRUE(pair.a.has_reported("has taken no data"));
}

TEST(Hang, ADeviceThatTakesNothingIsReported) {
  Pair pair(kImpatient);
  pair.connect();
  pair.a.lends_buffers = false;
  pair.a.send(pair.b, {}, 0, SendMode::kDelivered);
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.a.sent.empty(); }, 3s));
  EXPECT_EQ(pair.a.sent[0].status, Status::kPeerLost);
}

TEST(LivePeer, SurvivesAnIdleHourOnALossyWire) {
  Pair pair(kImpatient);
  pair.connect();
  pair.network.wire.loss = 0.3;
  pair.network.run_for(1h);
  EXPECT_TRUE(pair.transfers(100'000, 5s));
}

TEST(LivePeer, SurvivesAnOutageJustShortOfTheTimeoutWithoutAStorm) {
  Pair pair(kImpatient);
  pair.connect();
  pair.network.run_for(450ms);
  const Time start = pair.network.now() + 100us;
  uint64_t packets_in_outage = 0;
  pair.network.tap = [&](Host&, const Packet&) {
    const bool out = pair.network.now() > start && pair.network.now() < start + 1900ms;
    packets_in_outage += out && pair.network.now() > start + 1ms;
    return !out;
  };
  EXPECT_TRUE(pair.transfers(8 << 20, 3s));
  EXPECT_LT(packets_in_outage, 200);
}

TEST(LivePeer, SurvivesASuspensionOfTheWholeJob) {
  Pair pair(kImpatient);
  pair.connect();
  pair.b.stop();
  pair.a.send(pair.b, {}, 1);
  pair.network.run_for(100ms);
  pair.a.stop();
  pair.network.run_for(1h);
  pair.a.resume();
  pair.network.run_for(500ms);
  pair.b.resume();
  EXPECT_TRUE(pair.transfers(100'000));
  EXPECT_THAT(pair.a.reports, IsEmpty());
}

TEST(LivePeer, IsProbedAgainAfterAVerySlowFirstAnswer) {
  Pair pair(kImpatient);
  pair.network.tap = [&](Host&, const Packet& packet) {
    if (header_of(packet).type == wire::PacketType::kWelcome) pair.b.stop();
    return header_of(packet).number == 0 || pair.network.now() > 1600ms;
  };
  pair.a.send(pair.b, {});
  pair.network.run_for(1500ms);
  pair.b.resume();
  pair.network.run_for(5s);
  EXPECT_EQ(pair.b.counters.rx_messages, 1);
  EXPECT_THAT(pair.a.reports, IsEmpty());
}

TEST(Closing, IsCleanUnderHeavyLossWithSlowHostsOrALongPath) {
  for (uint64_t seed = 1; seed <= 600; seed++) {
    Pair pair({}, seed);
    pair.network.wire = {.delay = seed % 2 == 0 ? 6ms : 3us, .loss = 0.3};
    if (seed % 2 == 1) pair.a.poll_gap = 10ms;
    pair.a.send(pair.b, {});
    pair.a.close();
    pair.b.post(Receive{});
    pair.b.after_poll = [&] { pair.b.received.empty() ? void() : pair.b.close(); };
    ASSERT_TRUE(pair.network.run_until([&] { return !pair.a.is_running() && !pair.b.is_running(); }, 5s))
        << seed;
    ASSERT_EQ(pair.a.reports.size() + pair.b.reports.size(), 0) << seed;
  }
}

TEST(Closing, SaysGoodbyeToAPeerInTheMiddleOfItsHandshake) {
  Pair pair(kImpatient);
  pair.a.receive(pair.b, {});
  pair.a.stop();
  pair.network.run_for(100us);
  pair.b.close();
  pair.network.run_for(200ms);
  pair.a.resume();
  pair.network.run_for(5s);
  EXPECT_THAT(pair.a.reports, testing::ElementsAre(testing::HasSubstr("10.0.0.2:7000, which has closed")));
}

// Each packet of a whole life, from HELLO to the last ack, is lost in turn, alone and with those after it.
TEST(Closing, NoLostPacketLeavesAnyoneWaiting) {
  for (const size_t size : {size_t{8}, size_t{20'000}}) {
    for (int run_length = 1; run_length <= 4; run_length++) {
      for (int victim = 0; victim < 30; victim++) {
        SCOPED_TRACE(testing::Message() << size << " bytes, " << run_length << " packets from " << victim);
        Pair pair;
        pair.network.tap = [&, count = 0](Host&, const Packet&) mutable {
          const int place = count++ - victim;
          return place < 0 || place >= run_length;
        };
        const auto payload = pattern(size);
        std::vector<std::byte> buffer(size);
        pair.a.send(pair.b, payload);
        pair.b.post(Receive{.buffer = buffer});
        pair.a.after_poll = [&] { pair.a.sent.empty() ? void() : pair.a.close(); };
        pair.b.after_poll = [&] { pair.b.received.empty() ? void() : pair.b.close(); };
        ASSERT_TRUE(
            pair.network.run_until([&] { return !pair.a.is_running() && !pair.b.is_running(); }, 1500ms));
        ASSERT_TRUE(buffer == payload);
        ASSERT_EQ(pair.a.sent[0].status, Status::kOk);
        ASSERT_THAT(pair.a.reports, IsEmpty());
        ASSERT_THAT(pair.b.reports, IsEmpty());
      }
    }
  }
}

TEST(Closing, APeerThatSaidGoodbyeIsNeverLost) {
  Pair pair(kImpatient);
  pair.connect();
  pair.b.post(Receive{.selector = {.tag = 1}});
  pair.b.send(pair.a, {}, 2, SendMode::kDelivered);
  pair.a.close();
  pair.network.run_for(10s);
  EXPECT_FALSE(pair.a.is_running());
  EXPECT_THAT(pair.b.reports, IsEmpty());
  EXPECT_THAT(pair.b.received, IsEmpty());
  EXPECT_THAT(pair.b.sent, testing::ElementsAre(Field(&Completion::status, Status::kPeerClosed)));
  EXPECT_EQ(pair.b.send(pair.a, {}), Status::kPeerClosed);
}

TEST(Closing, WaitsForALateReceiveOfWhatWasReportedAsSent) {
  Pair pair(kImpatient);
  const auto payload = pattern(kEagerLimit);
  constexpr size_t kCount = message::kMaxCredit / kEagerLimit + 5;
  for (size_t i = 0; i < kCount; i++) pair.a.send(pair.b, payload);
  ASSERT_THAT(pair.a.sent, SizeIs(kCount));
  pair.a.close();
  pair.network.run_for(1min);
  EXPECT_TRUE(pair.a.has_reported("still closing: peer 10.0.0.2:7000"));
  std::vector buffers(kCount, std::vector<std::byte>(kEagerLimit));
  for (auto& buffer : buffers) pair.b.receive(pair.a, buffer);
  pair.network.run_for(100ms);
  EXPECT_TRUE(buffers == std::vector(kCount, payload));
  EXPECT_FALSE(pair.a.is_running());
}

TEST(Closing, DoesNotWaitForMessagesThatAClosingPeerNeverReceived) {
  Pair pair;
  for (int i = 0; i < 5; i++) {
    pair.a.send(pair.b, pattern(kEagerLimit));
    pair.b.send(pair.a, pattern(kEagerLimit));
  }
  EXPECT_TRUE(pair.both_close(100ms));
}

TEST(Closing, SendsNothingToAPeerThatHasLeft) {
  for (const Duration later : {0ms, 5ms, 45ms, 55ms, 2000ms}) {
    Pair pair;
    pair.connect();
    int strays = 0;
    pair.network.tap = [&](Host&, const Packet&) {
      return strays += !pair.a.is_running() || !pair.b.is_running(), true;
    };
    pair.a.close();
    pair.network.run_for(later);
    EXPECT_TRUE(pair.both_close(60ms));
    EXPECT_EQ(strays, 0) << later.count();
  }
}

TEST(Closing, IsBoundedWhenThePeerIsDead) {
  Pair pair;
  pair.connect();
  pair.b.stop();
  EXPECT_TRUE(pair.both_close(1100ms));
}

}  // namespace
}  // namespace sluice::sim
