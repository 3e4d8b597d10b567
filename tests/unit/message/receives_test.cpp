// Probes, cancels and shared buffers, the pause of a flood, and what the end of a peer does to operations.
#include "tests/unit/message/rig.hpp"

namespace sluice::message {
namespace {

using enum SendMode;
using enum Status;
using wire::ByeRecord;
using wire::GrantRecord;
using wire::RequestRecord;

using Receives = Rig;

TEST_F(Receives, AProbeLeavesItsMessageUnlessItClaimsIt) {
  MessageInfo found;
  EXPECT_EQ(engine.probe({peer, 7}, found, nullptr), kNoMessage);
  eager(7, pattern(10));
  EXPECT_EQ(engine.probe({peer, 7}, found, nullptr), kOk);
  EXPECT_EQ(found.size, 10);
  EXPECT_EQ(engine.probe({peer, 7}, found, &found), kOk);
  EXPECT_EQ(engine.probe({peer, 7}, found, nullptr), kNoMessage);
  engine.check_invariants();

  Buffer buffer(10);
  EXPECT_EQ(engine.receive_claimed(buffer, {&buffer}), kNoMessage);
  EXPECT_EQ(engine.receive_claimed(buffer, {&found, 1}), kOk);
  EXPECT_EQ(take(received), Cookies{1});
  EXPECT_EQ(buffer, pattern(10));
  EXPECT_EQ(engine.receive_claimed(buffer, {&found}), kNoMessage);
}

TEST_F(Receives, ManyMessagesMayBeClaimedAtOnce) {
  std::array<uint64_t, 40> contexts{};
  MessageInfo found;
  for (uint64_t tag = 0; tag < 120; tag++) {
    eager(tag);
    ASSERT_EQ(engine.probe({peer, tag}, found, &contexts[tag * tag % 40]), kOk);
  }
  engine.check_invariants();
  for (uint64_t tag = 0; tag < 120; tag++) {
    ASSERT_EQ(engine.receive_claimed({}, {&contexts[tag * tag % 40]}), kOk);
    ASSERT_EQ(received.back().message.envelope.tag, tag);
  }
}

TEST_F(Receives, ACancelledReceiveTakesNoMessage) {
  receive({}, 1, &peer);
  EXPECT_FALSE(engine.cancel(&counters));
  EXPECT_TRUE(engine.cancel(&peer));
  eager(1);
  EXPECT_EQ(take(received, kCancelled), Cookies{1});
}

class SharedBuffers : public Rig {
 protected:
  void post() { ASSERT_EQ(engine.receive({{peer}, buffer, {&shared}, &shared}), kOk); }

  Buffer buffer = Buffer(30);
  MultiRecv shared{.least_room = 10};
};

TEST_F(SharedBuffers, TakeMessagesUntilLessThanTheLeastRoomIsLeft) {
  eager(0, pattern(12));
  post();
  eager(0, pattern(8));
  EXPECT_FALSE(shared.is_released());
  engine.check_invariants();
  request(0, 1);
  eager(0, pattern(1));
  EXPECT_FALSE(shared.is_released()) << "the last part has not arrived";
  bulk(pattern(1));
  EXPECT_TRUE(shared.is_released());
  ASSERT_EQ(received.size(), 3);
  EXPECT_EQ(received[1].received.data(), &buffer[12]);
  EXPECT_EQ(received[2].received.data(), &buffer[20]);
}

TEST_F(SharedBuffers, EndWhenFullEvenOfMessagesThatWereWaiting) {
  shared.least_room = 0;
  for (int i = 0; i < 3; i++) eager(0, pattern(15));
  post();
  EXPECT_EQ(take(received).size(), 2);
  EXPECT_TRUE(shared.is_released());
  EXPECT_FALSE(engine.cancel(&shared));
}

TEST_F(SharedBuffers, AreReleasedByACancelOrByALostPeer) {
  post();
  engine.cancel(&shared);
  EXPECT_EQ(take(received, kCancelled).size(), 1);
  EXPECT_TRUE(shared.is_released());
  shared = {};
  engine.on_disconnect(channel());
  post();
  EXPECT_EQ(take(received, kPeerLost).size(), 1);
  EXPECT_TRUE(shared.is_released());
}

using Flood = Rig;

TEST_F(Flood, PausesItsSendersOnlyWhileNothingHereWaits) {
  // Each of six peers has enough of a share to be paused, and a seventh has not.
  for (peer = 1; peer <= 7; peer++) {
    for (uint64_t tag = 0; tag < (peer < 7 ? 256 : 255); tag++) request(tag, 1);
  }
  peer = 8;
  for (uint64_t tag = 7 * 256; tag < 131'072; tag++) request(tag, 1);
  const auto flooded = [&](PeerId id) { return engine.is_flooded(engine.channel(peer = id)); };
  EXPECT_FALSE(flooded(8));
  request(0, 1);
  EXPECT_TRUE(flooded(8));
  EXPECT_FALSE(flooded(7));
  peer = 8;
  request(0, 2);

  EXPECT_TRUE(flooded(1));
  receive({}, 999);
  EXPECT_FALSE(flooded(1));
  EXPECT_TRUE(flooded(2));
  send({}, 0, kDelivered);
  EXPECT_FALSE(flooded(2));
  EXPECT_TRUE(flooded(3));
  send({}, 0, kArrived);
  EXPECT_FALSE(flooded(3));
  EXPECT_TRUE(flooded(4));
  engine.access(channel(), {});
  EXPECT_FALSE(flooded(4));
  Buffer byte(1);
  EXPECT_TRUE(flooded(5));
  request(999, 1);
  receive(byte, 999);
  EXPECT_FALSE(flooded(5));

  receive_from_any(999, &byte);
  EXPECT_FALSE(flooded(6));
  engine.cancel(&byte);
  EXPECT_TRUE(flooded(6));
  MessageInfo found;
  engine.probe({peer, 999}, found, nullptr);
  EXPECT_FALSE(flooded(6));
  engine.forget_probes();
  Regions regions;
  engine.expose(&regions);
  EXPECT_TRUE(flooded(6));
  regions.add(1, {});
  EXPECT_FALSE(flooded(6));
  engine.expose(nullptr);
  engine.begin_close();
  EXPECT_FALSE(flooded(6));
}

class PeersEnd : public Rig {
 protected:
  // A send that is granted (1), one that waits to be copied (2), one that waits for its ack (3), and an
  // access.
  void start_sends() {
    send(large, 1, kDelivered);
    arrive(GrantRecord{.flags = wire::kLast, .size = 100, .transfer = next<RequestRecord>().transfer});
    send(large, 2);
    send({}, 3, kArrived);
    engine.access(channel(), {.ticket = {nullptr, 4}});
  }
  void expect_new_operations_to_get(Status status) {
    EXPECT_EQ(engine.state_of(peer), status);
    EXPECT_EQ(send({}), status);
    EXPECT_EQ(engine.access(channel(), {}), status);
  }

  Buffer large = Buffer(kInitialCredit);
  MessageInfo found;
};

TEST_F(PeersEnd, ALostPeerFailsAllThatDependsOnIt) {
  start_sends();
  Buffer huge(2 << 20);
  receive(huge, 5);
  request(5, huge.size());
  receive({}, 6);
  receive_from_any(7);
  request(8, 1, wire::kStarved);
  eager(9);
  engine.on_data(channel(), wire::Lane::kOrdered, channel().inbox.pending().end + 1, large,
                 channel().inbox.pending().end);
  engine.receive({{2}});

  engine.on_disconnect(channel());
  EXPECT_TRUE(received.at(0).received.empty());
  EXPECT_EQ(take(sent, kPeerLost), (Cookies{1, 2, 3}));
  EXPECT_EQ(take(accessed, kPeerLost), Cookies{4});
  EXPECT_EQ(take(received, kPeerLost), (Cookies{5, 6, 7}));
  EXPECT_EQ(channel().inbox.pending().size(), 0);
  expect_new_operations_to_get(kPeerLost);
  EXPECT_EQ(receive({}), kPeerLost);
  EXPECT_EQ(engine.probe({peer}, found, nullptr), kPeerLost);
  for (const PeerId other : {0, 2, 3}) EXPECT_EQ(engine.state_of(other), kOk);

  receive({}, 8);
  EXPECT_EQ(take(received, kPeerLost), Cookies{8}) << "its bytes never came";
  receive({}, 9);
  EXPECT_EQ(take(received), Cookies{9}) << "this one had arrived";
}

TEST_F(PeersEnd, WildcardsFailUntilTheLossIsAcknowledged) {
  engine.on_disconnect(channel());
  EXPECT_EQ(receive_from_any(), kPeerLost);
  engine.ack_peer_failures();
  EXPECT_EQ(receive_from_any(), kOk);
}

TEST_F(PeersEnd, WildcardsOutliveAPeerOfAnotherJobAndCanBeFailedByTag) {
  for (const uint64_t tag : {0x10, 0x11, 0x20}) receive_from_any(tag);
  channel().of_other_job = true;
  engine.on_disconnect(channel());
  peer = 2;
  engine.keep_wildcards_on_failure();
  engine.on_disconnect(channel());
  peer = 3;
  receive({}, 0x12);
  EXPECT_EQ(take(received), Cookies{});
  engine.fail_wildcards(0x10, 0xf);
  EXPECT_EQ(take(received, kPeerLost), (Cookies{0x10, 0x11}));
}

TEST_F(PeersEnd, AByeCompletesWhatThePeerHoldsAndFailsWhatItNeverMatched) {
  start_sends();
  request(8, 1, wire::kStarved);
  ASSERT_TRUE(arrive(ByeRecord{}));
  ASSERT_EQ(sent.size(), 3);
  for (const Completion& each : sent) EXPECT_EQ(each.status, each.ticket.cookie == 2 ? kPeerClosed : kOk);
  EXPECT_EQ(take(accessed, kPeerClosed), Cookies{4});
  expect_new_operations_to_get(kPeerClosed);
  EXPECT_FALSE(eager(0)) << "BYE is the last record";
}

TEST_F(PeersEnd, APeerThatSaidByeStillSendsWhatIsGrantedAndIsNeverLost) {
  receive_from_any(9);
  request(1, 1);
  request(2, 1);
  eager(3, Buffer(7000));
  arrive(ByeRecord{});
  receive(large, 3);
  EXPECT_FALSE(has_next()) << "it needs no more credit";
  receive(large, 1);
  next<GrantRecord>();
  bulk(Buffer(1));
  receive({}, 9);
  engine.on_disconnect(channel());
  EXPECT_EQ(take(received, kOk).size(), 2);
  receive({}, 2);
  EXPECT_EQ(take(received, kPeerClosed), Cookies{2});
  EXPECT_EQ(receive_from_any(), kOk);
}

TEST_F(PeersEnd, AClosedPeerIsNamedWhileAReceiveWaitsForIt) {
  receive({}, 0, &large);
  EXPECT_EQ(engine.closed_but_awaited(), std::nullopt);
  arrive(ByeRecord{});
  EXPECT_EQ(engine.closed_but_awaited(), peer);
  engine.cancel(&large);
  EXPECT_EQ(engine.closed_but_awaited(), std::nullopt);
  EXPECT_EQ(receive({}), kOk);
  EXPECT_EQ(engine.closed_but_awaited(), peer);
}

TEST_F(PeersEnd, OurByeWaitsForWhatWeGrantedAndNothingCompletesMeanwhile) {
  receive(large, 1);
  request(1, 1);
  next<GrantRecord>();
  receive(large, 2);
  send(large);
  next<RequestRecord>();
  engine.begin_close();
  EXPECT_EQ(engine.deadline(), kNever) << "the send's buffer may be gone";
  request(2, 1);
  engine.close_channel(channel());
  bulk(Buffer(1));
  EXPECT_FALSE(has_next());
  woken();
  engine.close_channel(channel());
  next<ByeRecord>();
  EXPECT_TRUE(woken());
  request(3, 1, wire::kStarved);
  engine.close_channel(channel());
  EXPECT_FALSE(has_next());
  engine.on_disconnect(channel());
  EXPECT_TRUE(received.empty() && sent.empty());
}

TEST(LifeCycle, EndsClosedOnlyIfThePeersByeCame) {
  for (const std::string_view events : {"", "s", "r", "sr", "rs"}) {
    LifeCycle life;
    for (const char event : events) event == 's' ? life.on_bye_sent() : life.on_bye_received();
    const bool bye_came = events.find('r') != events.npos;
    EXPECT_EQ(life.may_send(), events.find('s') == events.npos) << events;
    EXPECT_EQ(life.status(), bye_came ? kPeerClosed : kOk) << events;
    EXPECT_EQ(life.has_peer_closed(), bye_came);
    EXPECT_FALSE(life.is_disconnected());
    life.on_disconnect();
    EXPECT_TRUE(life.is_disconnected());
    EXPECT_FALSE(life.may_send());
    EXPECT_EQ(life.status(), bye_came ? kPeerClosed : kPeerLost) << events;
  }
}

}  // namespace
}  // namespace sluice::message
