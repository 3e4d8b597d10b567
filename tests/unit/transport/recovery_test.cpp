// The rules under "Recovery" and "Liveness" in docs/design/protocol.md, each part alone.
#include <gtest/gtest.h>

#include "stack/transport/ack_tracker.hpp"
#include "stack/transport/liveness.hpp"
#include "stack/transport/sent_packets.hpp"

namespace sluice::transport {
namespace {

using wire::Header;
using enum wire::PacketType;
using Numbers = std::vector<uint64_t>;

class Acks : public testing::Test {
 protected:
  void arrive(uint64_t number, wire::PacketType type = kBulk, uint8_t flags = 0) {
    tracker.on_packet({.type = type, .flags = flags, .number = number, .floor_distance = Header::kSaturated},
                      {now});
  }
  Header ack() {
    Header header;
    tracker.write(header, sack_bytes.data(), now);
    sack = wire::SackView(Bytes(sack_bytes).first(header.sack_size));
    return header;
  }

  AckTracker tracker{0};
  Time now = 1s;
  std::array<std::byte, wire::SackView::kMaxSize> sack_bytes{};
  wire::SackView sack{{}};
};

TEST_F(Acks, WaitEightMicrosecondsFromTheFirstPacket) {
  EXPECT_EQ(tracker.due(), kNever);
  arrive(0);
  now += 3us;
  arrive(1);
  EXPECT_EQ(tracker.due(), 1s + 8us);
  EXPECT_EQ(ack().ack, 2);
  EXPECT_TRUE(sack.empty());
  EXPECT_EQ(tracker.due(), kNever);
}

TEST_F(Acks, LeaveWithTheTenthPacketOrAPollLaterIfAReplyMayCarryThem) {
  uint64_t number = 0;
  for (const wire::PacketType type : {kBulk, kOrdered}) {
    for (int i = 0; i < 9; i++) arrive(number++, type);
    EXPECT_EQ(tracker.due(), now + 8us);
    arrive(number++, type);
    EXPECT_EQ(tracker.due(), type == kBulk ? now : now + 1ns);
    ack();
  }
}

TEST_F(Acks, LeaveAtOnceOnRequestAfterAGapAndWhenItFills) {
  arrive(0, kBulk, Header::kAckNow);
  EXPECT_EQ(tracker.due(), now);
  for (const uint64_t number : {2, 1}) {
    ack();
    arrive(number);
    EXPECT_EQ(tracker.due(), now);
  }
  EXPECT_EQ(ack().ack, 3);
}

TEST_F(Acks, AreNotThemselvesAcknowledged) {
  arrive(0, kAck);
  EXPECT_EQ(tracker.due(), kNever);
  EXPECT_FALSE(tracker.is_fresh(0));
}

TEST_F(Acks, StopWaitingForWhatTheSenderHasGivenUp) {
  arrive(0);
  tracker.on_packet({.type = kBulk, .number = 9, .floor_distance = 3}, {now});
  EXPECT_EQ(ack().ack, 6);
  tracker.on_packet({.type = kBulk, .number = 7, .floor_distance = 5}, {now});
  EXPECT_EQ(ack().ack, 6) << "a late packet's floor is out of date";
}

TEST_F(Acks, GiveTheDelaysOfTheNewestPacket) {
  tracker.on_packet({.type = kBulk, .number = 0}, {now, 7 * wire::kTick});
  EXPECT_EQ(ack().ring_wait, 7);
  tracker.on_packet({.type = kBulk, .number = 2, .floor_distance = 1}, {now, 3 * wire::kTick});
  now += 5 * wire::kTick;
  arrive(1);
  const Header header = ack();
  EXPECT_EQ(header.ack_delay, 5);
  EXPECT_EQ(header.ring_wait, 3);
}

TEST_F(Acks, ReportTheShareOfMarkedPackets) {
  uint64_t number = 0;
  int reported = 0;
  for (int i = 0; i < 100; i++) {
    for (int packet = 0; packet < 10; packet++)
      tracker.on_packet({.type = wire::PacketType::kBulk, .number = number++}, {.is_marked = packet < 3});
    wire::Header header;
    tracker.write(header, nullptr, {});
    reported += (header.flags & wire::Header::kMarked) != 0 ? 1 : 0;
  }
  EXPECT_EQ(reported, 30);
}

TEST_F(Acks, TellOnceOfDuplicateData) {
  tracker.on_duplicate_data();
  EXPECT_EQ(ack().flags, Header::kSawDuplicate);
  EXPECT_EQ(ack().flags, 0);
}

TEST_F(Acks, MarkWhatArrivedAboveAGap) {
  for (uint64_t number = 0; number < 70; number++) arrive(number);
  for (const uint64_t number : {72, 130, 255}) arrive(number);
  sack_bytes.fill(std::byte{0xee});
  const Header header = ack();
  EXPECT_EQ(sack_bytes.at(header.sack_size), std::byte{0xee});
  EXPECT_EQ(header.ack, 70);
  EXPECT_EQ(header.sack_size, 8 + 3 * 8);
  Numbers marked;
  for (uint64_t number = 70; number < 400; number++) {
    if (sack.contains(number)) marked.push_back(number);
  }
  EXPECT_EQ(marked, (Numbers{72, 130, 255}));
}

TEST_F(Acks, ReachTheNewestPacketHoweverWideTheGap) {
  arrive(1);
  ack();
  arrive(1900);
  EXPECT_EQ(ack().sack_size, wire::SackView::kMaxSize);
  EXPECT_EQ(sack.end(), 1901);
}

TEST_F(Acks, CoverThePacketsOfASlowRouteFarBehindTheNewest) {
  const Numbers late = {1, 70, 1700, 4000, 9001};
  arrive(9000);
  ack();
  for (const uint64_t number : late) arrive(number);
  Numbers covered;
  for (int count = 0; tracker.due() != kNever && count < 9; count++) {
    ack();
    std::ranges::copy_if(late, std::back_inserter(covered),
                         [&](uint64_t number) { return sack.contains(number); });
  }
  EXPECT_EQ(covered, late);
  EXPECT_EQ(tracker.due(), kNever);
}

class InFlight : public testing::Test {
 protected:
  static constexpr Duration kRoundTrip = 40us;

  void send(wire::PacketType type = kBulk, bool is_mtu_probe = false) {
    sent.add({next++, now, {}, 100, type, is_mtu_probe});
  }
  Numbers acknowledge(uint64_t cumulative, const Numbers& above = {}) {
    std::array<uint64_t, 2> words = {above.empty() ? 0 : above[0], 0};
    for (const uint64_t number : above) words[1] |= uint64_t{1} << (number - words[0]);
    Numbers acked;
    sent.acknowledge(cumulative, wire::SackView(above.empty() ? Bytes() : bytes_of(words)), now,
                     [&](const SentPacket& packet) { acked.push_back(packet.number); });
    return acked;
  }
  Numbers lost_by(Time time) {
    Numbers lost;
    for (; !sent.empty() && sent.oldest().is_overtaken && sent.loss_time(kRoundTrip) <= time;
         sent.give_up_oldest())
      lost.push_back(sent.oldest().number);
    return lost;
  }
  // Loses one packet, and returns the reordering window that it had.
  Duration lose_one() {
    send();
    send();
    acknowledge(0, {next - 1});
    const Time when = sent.loss_time(kRoundTrip);
    lost_by(when);
    return when - now;
  }

  Pool<SentPacket> pool;
  SentPackets sent{pool};
  uint64_t next = 10;
  Time now = 1s;
};

TEST_F(InFlight, PacketsLeaveOnceAcknowledged) {
  for (const wire::PacketType type : {kPing, kBulk, kOrdered, kBulk, kBulk, kPing}) send(type);
  EXPECT_EQ(acknowledge(11), Numbers{10});
  EXPECT_EQ(acknowledge(12, {14}), (Numbers{11, 14}));
  EXPECT_EQ(sent.span(next), 4);
  EXPECT_EQ(acknowledge(16, {13}), (Numbers{12, 13, 15}));
  EXPECT_EQ(sent.span(next), 0);
  EXPECT_EQ(pool.in_use(), 0);
}

TEST_F(InFlight, PacketsGoBackToThePoolWithTheirLink) {
  SentPackets(pool).add({});
  EXPECT_EQ(pool.in_use(), 0);
}

TEST_F(InFlight, APacketIsLostAQuarterRoundTripAfterALaterOneWasAcknowledged) {
  for (int i = 0; i < 4; i++) send();
  now += 30us;
  acknowledge(11);
  EXPECT_FALSE(sent.oldest().is_overtaken);
  now += 5us;
  acknowledge(11, {12});
  EXPECT_EQ(sent.loss_time(1us), now + 2us) << "the window has a least size";
  EXPECT_EQ(lost_by(now + 10us - 1ns), Numbers{});
  EXPECT_EQ(lost_by(now + 10us), Numbers{11});
  EXPECT_EQ(lost_by(now + 1s), Numbers{}) << "nothing after 13 is acknowledged";
}

TEST_F(InFlight, ALateAckOfAnOldPacketPutsOffNoLoss) {
  for (int i = 0; i < 3; i++) send();
  acknowledge(10, {12});
  const Time when = sent.loss_time(kRoundTrip);
  now += 5us;
  acknowledge(11);
  EXPECT_EQ(sent.loss_time(kRoundTrip), when);
}

TEST_F(InFlight, EachNeedlessResendDoublesTheWindowUpTo32Times) {
  for (const int factor : {1, 2, 4, 8, 16, 32, 32}) {
    EXPECT_EQ(lose_one(), factor * kRoundTrip / 4);
    sent.on_needless_resend();
  }
}

TEST_F(InFlight, SixteenTrueLossesInARowHalveTheWindow) {
  for (int i = 0; i < 5; i++) lose_one();
  sent.on_needless_resend();
  sent.on_needless_resend();
  for (const int factor : {4, 2, 1, 1}) {
    for (int i = 0; i < 16; i++) ASSERT_EQ(lose_one(), factor * kRoundTrip / 4);
  }
}

TEST_F(InFlight, ALongSilenceKeepsOnlyTheNewestProbe) {
  send(kPing);
  send(kBulk);
  send(kPing, true);
  send(kPing);
  send(kPing);
  sent.forget_old_probes();
  EXPECT_EQ(acknowledge(next), (Numbers{11, 12, 14}));
}

constexpr Timeouts kTimeouts;

TEST(Liveness, TheTimeoutRunsFromTheFirstUnansweredSendUntilProgress) {
  Liveness peer;
  EXPECT_EQ(peer.peer_deadline(kTimeouts), kNever);
  peer.on_sent(1s);
  peer.on_sent(2s);
  peer.on_answer(3s);
  EXPECT_EQ(peer.peer_deadline(kTimeouts), 61s);
  peer.on_progress(4s, true);
  EXPECT_EQ(peer.peer_deadline(kTimeouts), 64s);
  peer.on_progress(5s, false);
  EXPECT_EQ(peer.peer_deadline(kTimeouts), kNever);
}

TEST(Liveness, ProbesBackOffUntilAnAnswer) {
  Liveness peer;
  peer.on_sent(1s);
  for (const Duration gap : {50ms, 100ms, 200ms, 250ms}) {
    EXPECT_EQ(peer.probe_time(50ms, kTimeouts), 1s + gap);
    peer.on_probe_due();
  }
  for (int i = 0; i < 100; i++) peer.on_probe_due();
  EXPECT_EQ(peer.probe_time(50ms, kTimeouts), 1s + 250ms);
  peer.on_answer(2s);
  EXPECT_EQ(peer.probe_time(50ms, kTimeouts), 2s + 50ms);
}

TEST(Liveness, IdleTimeCountsFromTheLastSendOrAnswer) {
  Liveness peer;
  peer.on_sent(5s);
  peer.on_answer(4s);
  EXPECT_EQ(peer.heartbeat_time(kTimeouts), 6s);
  EXPECT_EQ(peer.idle_deadline(kTimeouts), 65s);
  peer.on_idle_timeout(65s);
  EXPECT_EQ(peer.idle_deadline(kTimeouts), 125s);
}

TEST(Liveness, ASuspectPeerIsProbedAtOnceAndHasOneSecondToAnswer) {
  Liveness peer;
  peer.on_sent(1s);
  peer.extend(100s);
  EXPECT_EQ(peer.peer_deadline(kTimeouts), 100s);
  peer.suspect(10s);
  peer.suspect(11s);
  EXPECT_EQ(peer.heartbeat_time(kTimeouts), 10s);
  EXPECT_EQ(peer.probe_time(1s, kTimeouts), 1s + 20ms);
  EXPECT_EQ(peer.peer_deadline(kTimeouts), 11s);
  peer.on_answer(10s + 1ms);
  EXPECT_EQ(peer.peer_deadline(kTimeouts), 100s);
}

TEST(Liveness, APeerIsOverdueAfter50MillisecondsOfOwingAnAnswer) {
  Liveness peer;
  EXPECT_FALSE(peer.is_overdue(1h));
  peer.on_sent(1s);
  EXPECT_FALSE(peer.is_overdue(1s + 50ms));
  EXPECT_TRUE(peer.is_overdue(1s + 51ms));
  peer.on_answer(2s);
  EXPECT_FALSE(peer.is_overdue(2s + 50ms));
}

TEST(Liveness, AnAnswerIsRecentForHalfATimeout) {
  Liveness peer;
  EXPECT_FALSE(peer.answered_lately(0s, kTimeouts));
  peer.on_answer(10s);
  EXPECT_TRUE(peer.answered_lately(39s, kTimeouts));
  EXPECT_FALSE(peer.answered_lately(40s, kTimeouts));
}

}  // namespace
}  // namespace sluice::transport
