// One link, with the test as its peer.
#include "stack/transport/link.hpp"

#include <gtest/gtest.h>

#include "tests/support/heap.hpp"
#include "tests/unit/transport/packets.hpp"

namespace sluice::transport {
namespace {

using wire::Header;
using wire::Lane;
using enum wire::PacketType;
using enum Link::TimerResult;
using Headers = std::vector<Header>;

constexpr uint64_t kRoom = 1472 - wire::kOverhead;

std::vector<Candidate> one_path(uint16_t max_packet) { return {Candidate{.max_packet = max_packet}}; }

class OneLink : public testing::Test {
 protected:
  // The link has sent its first PING, and had the ack after a round trip of 40 us.
  void SetUp() override {
    ASSERT_FALSE(link.has_nothing_to_send(backlog, now));
    ASSERT_EQ(send_one().type, kPing);
    now += 40us;
    ack_all();
  }

  Headers send_all() {
    Headers headers;
    for (PlannedPacket packet; headers.size() < 2000; packet = {}) {
      const bool quiet = link.has_nothing_to_send(backlog, now);
      if (!link.plan_packet(backlog, buffer.data(), now, packet)) break;
      EXPECT_FALSE(quiet);
      sent_end = headers.emplace_back(*packet.header).number + 1;
    }
    return headers;
  }
  Header send_one() {
    const Headers headers = send_all();
    EXPECT_EQ(headers.size(), 1);
    return headers.at(0);
  }
  Header send_message() {
    backlog.ordered_end += 10;
    return send_one();
  }

  void arrive(Header header, size_t payload = 0, std::optional<std::array<uint64_t, 2>> marked = {}) {
    if (header.number == 0) header.number = peers_next++;
    link.on_packet(wire::PacketView(packet_of(header, payload, marked)), {now, ring_wait});
  }
  void ack_all() {
    arrive({.ack = sent_end});
    link.apply_deferred_ack();
  }
  // Acknowledges the last packet alone, and lets those before it be declared lost.
  void lose_all_but_the_last() {
    now += 40us;
    arrive({}, 0, {{sent_end - 1, 1}});
    EXPECT_EQ(link.on_timer(now += 20us), kNothing);
  }
  Link::TimerResult fire() { return link.on_timer(now = std::max(now, link.deadline())); }

  Counters counters;
  LinkContext context{{counters}};
  Link link{context, one_path(1472)};
  Backlog backlog;
  std::array<std::byte, wire::kMaxPacket> buffer{};  // holds the last packet's header and selective ack
  Time now = 10s;
  Duration ring_wait{};
  uint32_t sent_end = 0;
  uint64_t peers_next = 0;
};

TEST_F(OneLink, TakesAcksOnlyOfWhatItHasSent) {
  const auto possible = [&](uint32_t ack, std::optional<std::array<uint64_t, 2>> marked = {}) {
    return link.is_ack_possible(wire::PacketView(packet_of({.ack = ack}, 0, marked)));
  };
  send_message();
  EXPECT_TRUE(possible(2));
  EXPECT_FALSE(possible(3));
  EXPECT_TRUE(possible(0, {{0, 0b10}}));
  EXPECT_TRUE(possible(0, {{2, 0}}));
  EXPECT_FALSE(possible(0, {{0, 0b100}}));
  EXPECT_FALSE(possible(0, {{UINT64_MAX, 0b10}}));
}

TEST_F(OneLink, AcknowledgesDataWithAPacketThatNeedsNoAck) {
  arrive({.type = kOrdered}, 10);
  EXPECT_TRUE(link.has_nothing_to_send(backlog, now));
  EXPECT_TRUE(send_all().empty());
  EXPECT_EQ(link.deadline(), now + 8us);
  fire();
  const Header ack = send_one();
  EXPECT_EQ(ack.type, kAck);
  EXPECT_EQ(ack.ack, 2);
  EXPECT_EQ(ack.length, wire::kOverhead);
  EXPECT_FALSE(link.liveness().is_waiting());
}

TEST_F(OneLink, ASelectiveAckTakesItsRoomFromThePayload) {
  arrive({.number = 5, .floor_distance = Header::kSaturated});
  backlog.bulk_end = kRoom;
  const Headers sent = send_all();
  EXPECT_EQ(sent.at(0).length, 1472);
  EXPECT_EQ(sent.at(1).offset, kRoom - 16);
  EXPECT_TRUE(wire::PacketView(buffer).sack().contains(5));
}

TEST_F(OneLink, TheOrderedLaneGoesFirstUntilTheWindowIsFull) {
  backlog = {8 * kRoom, kMiB};
  const Headers sent = send_all();
  ASSERT_EQ(sent.size(), 16);
  for (size_t i = 0; i < sent.size(); i++) {
    EXPECT_EQ(sent[i].type, i < 8 ? kOrdered : kBulk);
    EXPECT_EQ(sent[i].offset, i % 8 * kRoom);
    EXPECT_EQ(sent[i].floor_distance, i);
    EXPECT_EQ(sent[i].flags, i == 15 ? Header::kAckNow : 0);
  }
  EXPECT_EQ(link.unsent(kMiB), kMiB - 8 * kRoom);
  now += 40us;
  arrive({.ack = sent_end});
  EXPECT_GE(send_all().size(), 16) << "an ack that waits is applied when the window needs it";
  EXPECT_EQ(link.acked(Lane::kBulk), 8 * kRoom);
}

TEST_F(OneLink, TheBulkLaneGetsAQuarterWhileBothStayBusy) {
  backlog = {kMiB, kMiB};
  Headers sent;
  while (sent.size() < 128) {
    std::ranges::copy(send_all(), std::back_inserter(sent));
    now += 40us;
    ack_all();
  }
  for (size_t i = 0; i < 128; i++) EXPECT_EQ(sent[i].type, i % 64 < 48 ? kOrdered : kBulk) << i;
}

TEST_F(OneLink, AsksForTheAckThatCompletesASend) {
  backlog.bulk_end = 10;
  EXPECT_EQ(send_one().flags, Header::kAckNow);
  EXPECT_EQ(send_message().flags, 0);
}

TEST_F(OneLink, APlainAckWaitsUntilTheReplyHasLeft) {
  send_message();
  arrive({.ack = sent_end});
  send_message();
  EXPECT_EQ(link.acked(Lane::kOrdered), 0);
  arrive({.ack = sent_end});
  EXPECT_EQ(link.acked(Lane::kOrdered), 10);
  link.on_timer(now);
  EXPECT_EQ(link.acked(Lane::kOrdered), 20);
  EXPECT_FALSE(link.apply_deferred_ack());
}

TEST_F(OneLink, HoldsBackOnlyAPartlyFilledPacketOfMessages) {
  backlog = {.ordered_end = kRoom - 1, .bulk_end = 1, .full_packets_only = true};
  EXPECT_EQ(send_one().type, kBulk);
  backlog.ordered_end++;
  EXPECT_EQ(send_one().length, 1472);
}

TEST_F(OneLink, AtMost65000NumbersAreInFlight) {
  backlog.bulk_end = 1;
  send_one();
  for (int i = 0; i < 64'998; i++) {
    arrive({.type = kPing, .flags = Header::kAckNow});
    ASSERT_EQ(send_one().type, kAck);
  }
  send_message();
  backlog.ordered_end++;
  EXPECT_TRUE(send_all().empty());
  arrive({.ack = 2});
  EXPECT_EQ(send_one().type, kOrdered);
}

TEST_F(OneLink, OrderedBytesRunAtMost16MiBPastTheFirstUnacknowledged) {
  backlog.bulk_end = 1000 * kMiB;
  // Sends for a round trip, in ten steps. In each, the peer may ack what left a round trip before.
  std::array<uint32_t, 10> sent_ends{};
  const auto send_for_a_round_trip = [&](bool is_acked) {
    for (uint32_t& end : sent_ends) {
      now += 4us;
      if (is_acked && end > 0) arrive({.ack = end}), link.apply_deferred_ack();
      while (!send_all().empty()) continue;
      end = sent_end;
    }
  };
  for (int round = 0; round < 30 && link.paths().preferred().window() <= 20 * kMiB; round++)
    send_for_a_round_trip(true);
  now += 40us;
  ack_all();
  ASSERT_GT(link.paths().preferred().window(), 20 * kMiB);
  backlog = {.ordered_end = 100 * kMiB, .bulk_end = backlog.bulk_end, .holds_bulk = true};
  for (int round = 0; round < 2; round++) send_for_a_round_trip(false);
  EXPECT_EQ(backlog.ordered_end - link.unsent(backlog.ordered_end), link.acked(Lane::kOrdered) + 16 * kMiB);
}

TEST_F(OneLink, ResendsLostBytesFirstUnderNewNumbers) {
  backlog = {10, 20};
  send_all();
  send_message();
  lose_all_but_the_last();
  backlog.ordered_end += 10;
  const Headers sent = send_all();
  ASSERT_EQ(sent.size(), 3);
  EXPECT_EQ(sent[0].type, kOrdered);
  EXPECT_EQ(sent[0].number, 4);
  EXPECT_EQ(sent[0].floor_distance, 0);
  EXPECT_EQ(sent[0].flags, Header::kResend | Header::kAckNow);
  EXPECT_EQ(sent[1].length, wire::kOverhead + 20);
  EXPECT_EQ(sent[2].offset, 20);
  EXPECT_EQ(counters.retransmits, 2);
  EXPECT_EQ(link.retransmits(), 2);
}

TEST_F(OneLink, ALossThatAnAckShowsCutsTheWindowInThatRound) {
  backlog.bulk_end = 15 * kRoom;
  send_all();
  now += 100us;
  backlog.bulk_end = kMiB;
  send_one();
  now += 40us;
  arrive({}, 0, {{sent_end - 1, 1}});
  EXPECT_EQ(counters.window_cuts, 1);
}

TEST_F(OneLink, OnALongPathPacketsArePacedByATimer) {
  backlog.bulk_end = 100 * kMiB;
  Link far(context, one_path(1472));
  const auto burst = [&] {
    uint32_t packets = 0;
    for (PlannedPacket packet; far.plan_packet(backlog, buffer.data(), now, packet); packet = {}) packets++;
    return packets;
  };
  uint32_t sent = 0;
  for (uint64_t round = 0; round < 4; round++) {
    for (const Time end = now + 10ms; now < end; now += 100us) sent += burst();
    far.on_packet(wire::PacketView(packet_of({.ack = sent, .number = round})), {now});
    far.apply_deferred_ack();
  }
  EXPECT_LT(burst() * 1472, far.paths().preferred().window());
  far.on_timer(now = far.paths().preferred().pacing_deadline());
  EXPECT_GT(burst(), 0);
}

TEST_F(OneLink, WaitsLongerForALatePacketOnceThePeerSawADuplicate) {
  for (const Duration window : {10us, 20us}) {
    send_message();
    send_message();
    now += 40us;
    arrive({}, 0, {{sent_end - 1, 1}});
    EXPECT_EQ(link.deadline(), now + window);
    arrive({.flags = Header::kSawDuplicate, .ack = sent_end - 2}, 0, {{sent_end - 1, 1}});
    fire();
    send_one();
    now += 40us;
    ack_all();
  }
}

TEST_F(OneLink, ARoundTripLeavesOutTheAckDelayAndBothRingWaits) {
  const auto sample = [&](uint16_t ack_delay, uint16_t peers_wait) {
    send_message();
    now += 120us + 2 * 100 * wire::kTick + ring_wait;
    arrive({.ack = sent_end, .ack_delay = ack_delay, .ring_wait = peers_wait});
    link.apply_deferred_ack();
  };
  const RoundTrip& trip = link.paths().preferred().round_trip();
  ring_wait = 80us - 100 * wire::kTick;
  sample(100, 100);
  EXPECT_EQ(trip.smoothed(), 40us + 80us / 8);
  EXPECT_EQ(trip.host_delay(), 80us / 8);
  // With "too long to say", all of the time may have been spent in a ring.
  for (const auto& [ack_delay, peers_wait] :
       {std::pair<uint16_t, uint16_t>(Header::kSaturated, 0), {0, Header::kSaturated}}) {
    const Duration before = trip.host_delay();
    sample(ack_delay, peers_wait);
    EXPECT_EQ(trip.host_delay(), before + (200us + 100 * wire::kTick - before) / 8);
  }
}

TEST_F(OneLink, ProbesWithAPingAfterTwoRoundTripsAndBacksOff) {
  send_message();
  ring_wait = 40us;
  now += 40us;
  ack_all();
  send_message();
  for (const int times : {1, 2, 4}) {
    EXPECT_EQ(link.on_timer(link.deadline() - 1ns), kNothing);
    EXPECT_TRUE(send_all().empty());
    EXPECT_EQ(link.deadline(), now + times * (2 * (40us + 40us / 8) + AckPolicy().max_delay));
    EXPECT_EQ(fire(), kNothing);
    EXPECT_GT(link.deadline(), now + 1s) << "one probe is enough while the driver takes none";
    const Header probe = send_one();
    EXPECT_EQ(probe.type, kPing);
    EXPECT_EQ(probe.flags, Header::kAckNow);
  }
  EXPECT_EQ(counters.tail_probes, 3);
  ack_all();
  send_message();
  EXPECT_LT(link.deadline(), now + 200us);
}

TEST_F(OneLink, AnIdleLinkSendsAHeartbeatEachSecond) {
  EXPECT_EQ(link.deadline(), now + 1s);
  EXPECT_EQ(fire(), kIdle);
  EXPECT_EQ(counters.heartbeats, 1);
  EXPECT_EQ(counters.tail_probes, 0);
  link.on_timer(now + 1s);
  EXPECT_EQ(link.deadline(), now + 60s) << "the clock runs though the driver takes nothing";
  EXPECT_EQ(send_one().type, kPing);
}

TEST_F(OneLink, AnUnwatchedLinkSendsNoHeartbeatButStillProbesForData) {
  link.set_keep_alive(false);
  for (int i = 0; i < 2; i++) {
    EXPECT_EQ(link.deadline(), now + 60s);
    EXPECT_EQ(fire(), kUnused);
  }
  send_message();
  EXPECT_EQ(fire(), kNothing);
  EXPECT_EQ(send_one().type, kPing);
}

TEST_F(OneLink, APeerThatAcknowledgesOnlyProbesIsLostAtTheTimeout) {
  for (uint64_t* end : {&backlog.ordered_end, &backlog.bulk_end}) {
    const Time start = now;
    *end += 10;
    send_one();
    fire();
    send_one();
    lose_all_but_the_last();
    link.on_timer(now);
    EXPECT_EQ(link.liveness().waiting_since(), start);
    send_one();
    EXPECT_EQ(link.on_timer(start + 60s - 1ns), kNothing);
    EXPECT_EQ(link.on_timer(start + 60s), kSilent);
    send_all();
    now += 40us;
    ack_all();
    EXPECT_FALSE(link.liveness().is_waiting());
  }
}

TEST_F(OneLink, EachAckOfSomethingNewRestartsTheTimeout) {
  send_message();
  send_message();
  link.ping();
  send_one();
  link.ping();
  send_one();
  for (uint32_t ack = 2; ack <= 4; ack++) {
    now += 1s;
    arrive({.ack = ack});
    link.apply_deferred_ack();
    EXPECT_EQ(link.liveness().waiting_since(), now);
  }
  const Time last_news = std::exchange(now, now + 1s);
  arrive({.ack = 4});
  link.on_timer(now);
  EXPECT_EQ(link.liveness().waiting_since(), last_news);
}

TEST_F(OneLink, APeerMayBeGivenLongerAndItsProbesDoNotPileUp) {
  for (int i = 0; i < 5; i++) {
    fire();
    send_one();
  }
  link.wait_until(now + 1h);
  EXPECT_EQ(context.sent_packets.in_use(), 1);
  EXPECT_NE(link.on_timer(now + 59min), kSilent);
}

TEST_F(OneLink, ALostPingIsRepeatedOnlyIfPingsCarryNews) {
  for (const bool news : {false, true}) {
    context.repeats_lost_pings = news;
    link.ping();
    send_one();
    send_message();
    lose_all_but_the_last();
    EXPECT_EQ(link.liveness().is_waiting(), news);
    EXPECT_EQ(send_all().size(), news ? 1 : 0);
  }
}

TEST_F(OneLink, APauseHoldsNewOrderedBytesUntilANewerPacketEndsIt) {
  arrive({.flags = Header::kPause, .number = 9});
  arrive({.number = 8});
  backlog = {10, 10};
  EXPECT_EQ(send_one().type, kBulk);
  arrive({.number = 10});
  EXPECT_EQ(send_one().type, kOrdered);
}

TEST_F(OneLink, APingAnnouncesTheEndOfAPause) {
  backlog.pause_peer = true;
  EXPECT_EQ(send_message().flags, Header::kPause);
  EXPECT_TRUE(link.is_pausing());
  EXPECT_TRUE(link.has_nothing_to_send(backlog, now));
  backlog.pause_peer = false;
  const Header ping = send_one();
  EXPECT_EQ(ping.type, kPing);
  EXPECT_EQ(ping.flags, Header::kAckNow);
}

TEST_F(OneLink, AByeSettlesTheBulkLane) {
  backlog.bulk_end = kMiB;
  send_all();
  link.settle_bulk(kMiB);
  EXPECT_EQ(link.acked(Lane::kBulk), kMiB);
}

TEST_F(OneLink, AFullPacketIsFollowedByAProbeForALargerSize) {
  Link wide(context, one_path(8972));
  const auto next_size = [&] {
    PlannedPacket packet;
    EXPECT_FALSE(wide.has_nothing_to_send(backlog, now));
    return wide.plan_packet(backlog, buffer.data(), now, packet) ? packet.header->length : 0;
  };
  backlog.bulk_end = kRoom;
  EXPECT_EQ(next_size(), wire::kOverhead);
  EXPECT_EQ(next_size(), 1472);
  EXPECT_EQ(next_size(), 8972);
  EXPECT_EQ(counters.mtu_probes, 1);
  wide.on_packet(wire::PacketView(packet_of({.ack = 3})), {now + 40us});
  wide.apply_deferred_ack();
  EXPECT_EQ(wide.payload_room(), 8972 - wire::kOverhead);
}

TEST_F(OneLink, AnIdleLinkGivesBackTheMemoryOfABurstOfLoss) {
  // Every other one of so many packets goes missing, in each direction.
  constexpr uint32_t kPackets = 400;
  backlog.ordered_end = kMiB;  // to open the window
  while (link.unsent(kMiB) > 0) send_all(), now += 40us, ack_all();
  for (uint32_t i = 0; i < kPackets; i++) backlog.bulk_end++, send_one();
  for (uint32_t number = sent_end - kPackets + 1; number < sent_end; number += 2)
    arrive({}, 0, {{number, 1}});
  link.on_timer(now += 100us);
  for (int i = 0; i < 20; i++) send_all(), now += 40us, ack_all();
  ASSERT_EQ(counters.retransmits, kPackets / 2);
  for (const uint32_t first : {1, 0}) {
    for (uint32_t offset = first; offset < kPackets; offset += 2)
      arrive({.type = kBulk, .offset = offset}, 1);
  }
  send_all();
  const size_t before = heap_in_use();
  ASSERT_EQ(fire(), kIdle);
  EXPECT_GE(before, heap_in_use() + 3 * kPackets / 2 * sizeof(Range));
}

}  // namespace
}  // namespace sluice::transport
