// The rules under "Unscheduled bytes" in docs/design/protocol.md.
#include "tests/unit/message/rig.hpp"

namespace sluice::message {
namespace {

using wire::CreditRecord;
using wire::DataRecord;
using wire::GrantRecord;
using wire::PullRecord;
using wire::RequestRecord;

class UnscheduledSends : public Rig {
 protected:
  // Takes all the data records of one transfer, and returns the first with their bytes in `carried`.
  DataRecord next_data() {
    const auto first = next<DataRecord>();
    Buffer all = carried;
    while (all.size() < first.total) {
      const auto record = next<DataRecord>();
      EXPECT_EQ(record.transfer, uint64_t{first.transfer});
      EXPECT_EQ(record.flags, first.flags & wire::kPulled);
      all.insert(all.end(), carried.begin(), carried.end());
    }
    carried = all;
    return first;
  }
  void give_credit(uint32_t amount) { ASSERT_TRUE(arrive(CreditRecord{.amount = amount})); }
};

TEST_F(UnscheduledSends, AMessageOfUpTo64KiBLeavesWholeAndCompletesAtOnceGivenCredit) {
  give_credit(kBufferedLimit + 128 - kInitialCredit);
  const Buffer payload = pattern(kBufferedLimit);
  send(payload, 1);
  const auto request = next<RequestRecord>();
  EXPECT_EQ(request.flags, 0);
  EXPECT_TRUE(wire::is_whole(request.unscheduled_kib, request.size));
  EXPECT_EQ(next_data().transfer, uint64_t{request.transfer});
  EXPECT_EQ(carried, payload);
  EXPECT_EQ(take(sent), Cookies{1});
  EXPECT_EQ(channel().credit, 0);
}

TEST_F(UnscheduledSends, ALargerOneSendsItsFirst64KiBOrAsksForTheCredit) {
  limit = 64 * wire::kKiB;
  const Buffer payload = pattern(100'000);
  give_credit(limit + 127 - kInitialCredit);
  send(payload, 1);
  const auto starved = next<RequestRecord>();
  EXPECT_EQ(starved.flags, wire::kStarved);
  EXPECT_EQ(starved.unscheduled_kib, 0);
  give_credit(1);
  EXPECT_FALSE(has_next());

  send(payload, 2);
  const uint64_t transfer = next<RequestRecord>().transfer;
  next_data();
  EXPECT_EQ(carried, pattern(limit));
  const auto rest = static_cast<uint32_t>(payload.size() - limit);
  EXPECT_FALSE(arrive(PullRecord{.transfer = transfer}));
  EXPECT_FALSE(arrive(GrantRecord{.size = rest + 1, .transfer = transfer}));
  ASSERT_TRUE(arrive(GrantRecord{.flags = wire::kLast, .size = rest, .transfer = transfer}));
  EXPECT_EQ(RendezvousSender::source(channel(), kFirstOffset).data(), &payload[limit]);
  EXPECT_EQ(take(sent), Cookies{});
  acknowledge_all();
  EXPECT_EQ(take(sent), Cookies{2});
}

TEST_F(UnscheduledSends, NoneLeaveForASynchronousSendOrBehindAFullQueue) {
  limit = 64 * wire::kKiB;
  give_credit(500'000);
  const Buffer payload = pattern(100'000);
  send(payload, 1, SendMode::kDelivered);
  EXPECT_EQ(next<RequestRecord>().unscheduled_kib, 0);
  send(payload, 2);
  const auto request = next<RequestRecord>();
  EXPECT_EQ(request.unscheduled_kib, 64);
  EXPECT_EQ(request.flags, 0);
  next_data();
  send(payload, 3);
  EXPECT_EQ(next<RequestRecord>().unscheduled_kib, 0);
}

TEST_F(UnscheduledSends, ASendThatHasNoneDoesNotAskForCredit) {
  channel().credit = 0;
  send({}, 1, SendMode::kDelivered);
  EXPECT_EQ(next<RequestRecord>().flags, 0);
}

class Starved : public UnscheduledSends {
 protected:
  void SetUp() override {
    channel().credit = 0;
    for (uint64_t tag = 0; tag < 3; tag++) {
      send(payload, tag);
      ids.push_back(next<RequestRecord>().transfer);
    }
    take(sent);
  }
  const Buffer payload = pattern(72);  // costs 200
  std::vector<uint64_t> ids;
};

TEST_F(Starved, BytesFlowInOrderAsCreditComesAndTheLastSaysThatItRanOut) {
  give_credit(199);
  EXPECT_FALSE(has_next());
  give_credit(201);
  EXPECT_TRUE(woken());
  for (const size_t i : {0, 1}) {
    const DataRecord data = next_data();
    EXPECT_EQ(data.transfer, ids[i]);
    EXPECT_EQ(data.flags, i == 1 ? wire::kStarved : 0);
    EXPECT_EQ(carried, payload);
  }
  EXPECT_FALSE(has_next());
  give_credit(200);
  EXPECT_EQ(next_data().flags, 0);
  EXPECT_EQ(channel().copies, 0);
}

TEST_F(Starved, APullGetsAnyOfThemWithoutCreditAndOnlyOnce) {
  ASSERT_TRUE(arrive(PullRecord{.transfer = ids[2]}));
  EXPECT_TRUE(woken());
  EXPECT_EQ(next_data().flags, wire::kPulled);
  EXPECT_EQ(channel().credit, 0);
  give_credit(200);
  EXPECT_EQ(next_data().transfer, ids[0]);
  EXPECT_TRUE(arrive(PullRecord{.transfer = ids[0]})) << "it crossed the data";
  EXPECT_FALSE(has_next());
  EXPECT_FALSE(arrive(PullRecord{.transfer = ids[2] + 1}));
  EXPECT_FALSE(arrive(GrantRecord{.flags = wire::kLast, .transfer = ids[1]}));
}

TEST_F(Starved, AClosingEndpointStillSendsItsCopiesAndWaitsForTheirLastByte) {
  engine.begin_close();
  engine.close_channel(channel());
  next<wire::ByeRecord>();
  give_credit(200);
  EXPECT_EQ(next_data().transfer, ids[0]);
  ASSERT_TRUE(arrive(PullRecord{.transfer = ids[1]}));
  EXPECT_EQ(next_data().transfer, ids[1]);
  engine.on_acked(channel(), channel().outbox.end() - 1, 0);
  EXPECT_FALSE(channel().has_only_bye_unacked());
  acknowledge_all();
  EXPECT_TRUE(channel().has_only_bye_unacked());
}

class UnscheduledReceives : public Rig {
 protected:
  void announce(uint64_t tag, uint64_t size, uint16_t kib = 64, uint8_t flags = 0) {
    EXPECT_TRUE(arrive(
        RequestRecord{.flags = flags, .unscheduled_kib = kib, .tag = tag, .size = size, .transfer = tag}));
  }
  bool data(uint64_t transfer, uint32_t total, Range range, uint8_t flags = 0) {
    return arrive(DataRecord{.flags = flags,
                             .size = static_cast<uint16_t>(range.size()),
                             .total = total,
                             .transfer = transfer},
                  Bytes(message).subspan(range.begin, range.size()));
  }
  const Buffer message = pattern(100'000);
};

TEST_F(UnscheduledReceives, TheReceiveMayComeBeforeBetweenOrAfterThePiecesAndMayBeShort) {
  for (const size_t room : {0, 3000, 5000, 7000}) {
    for (int moment = 0; moment < 4; moment++) {
      Buffer buffer(room + 1);
      const auto maybe_receive = [&](int now) {
        if (now == moment) receive(MutableBytes(buffer).first(room));
      };
      maybe_receive(0);
      announce(0, 7000);
      maybe_receive(1);
      ASSERT_TRUE(data(0, 7000, {0, 4000}));
      maybe_receive(2);
      EXPECT_EQ(take(received), Cookies{});
      ASSERT_TRUE(data(0, 7000, {4000, 7000}));
      maybe_receive(3);
      EXPECT_EQ(take(received, room < 7000 ? Status::kTruncated : Status::kOk), Cookies{0});
      Buffer expected = pattern(room);
      expected.push_back({});
      EXPECT_EQ(buffer, expected);
      send({});
      EXPECT_EQ(next<CreditRecord>().amount, 7128);
      next<wire::EagerRecord>();
      EXPECT_FALSE(has_next());
    }
  }
}

TEST_F(UnscheduledReceives, GrantsCoverTheRestAndEitherPartMayComeLast) {
  for (const bool bulk_first : {false, true}) {
    Buffer buffer(message.size());
    receive(buffer);
    announce(0, message.size(), 1);
    EXPECT_EQ(next<GrantRecord>().size, message.size() - 1024);
    const auto take_part = [&](bool is_bulk) {
      is_bulk ? bulk(Bytes(message).subspan(1024)) : void(data(0, 1024, {0, 1024}));
    };
    take_part(bulk_first);
    EXPECT_EQ(take(received), Cookies{});
    take_part(!bulk_first);
    EXPECT_EQ(take(received), Cookies{0});
    EXPECT_EQ(buffer, message);
  }
}

TEST_F(UnscheduledReceives, AMatchPullsBytesThatLackedCreditUnlessTheyHaveBegunToCome) {
  Buffer buffer(100);
  announce(1, 100, 64, wire::kStarved);
  announce(2, 100, 64, wire::kStarved);
  next<CreditRecord>(), next<CreditRecord>();
  ASSERT_TRUE(data(1, 100, {0, 50}));
  receive(buffer, 1);
  EXPECT_FALSE(has_next());
  woken();
  receive(buffer, 2);
  EXPECT_EQ(next<PullRecord>().transfer, 2);
  EXPECT_TRUE(woken());
  ASSERT_TRUE(data(2, 100, {0, 100}, wire::kPulled));
  EXPECT_EQ(take(received), Cookies{}) << "its send completed after that of the first";
  ASSERT_TRUE(data(1, 100, {50, 100}));
  EXPECT_EQ(take(received), (Cookies{1, 2}));
}

TEST_F(UnscheduledReceives, DataThatSaysItRanOutDoublesTheWindow) {
  announce(1, 10);
  ASSERT_TRUE(data(1, 10, {0, 10}, wire::kStarved));
  EXPECT_EQ(next<CreditRecord>().amount, kInitialCredit);
}

TEST_F(UnscheduledReceives, ALargeMessageGetsNoMoreCreditWhileOverSixteenPeersAreSending) {
  Buffer buffer(message.size());
  for (peer = 1; peer <= 18; peer++) {
    receive(buffer);
    announce(0, buffer.size(), 0, wire::kStarved);
    if (peer <= 17) next<CreditRecord>();
    next<GrantRecord>();
  }
  announce(1, 100, 64, wire::kStarved);
  next<CreditRecord>();
}

TEST_F(UnscheduledReceives, CreditGoesBackAtOnceIfTheyLeaveThePeerShort) {
  receive({});
  announce(0, 13'000);
  ASSERT_TRUE(data(0, 13'000, {0, 13'000}));
  EXPECT_EQ(next<CreditRecord>().amount, 13'128 + kInitialCredit);
}

TEST_F(UnscheduledReceives, APeerThatSaidByeGetsCreditOnlyWhileWeWaitForItsBytes) {
  announce(1, 13'000);
  ASSERT_TRUE(data(1, 13'000, {0, 13'000}));
  announce(2, 100);
  ASSERT_TRUE(arrive(wire::ByeRecord{}));
  receive({}, 1);
  EXPECT_FALSE(has_next());
  receive({}, 2);
  EXPECT_EQ(next<CreditRecord>().amount, 13'128);
}

TEST_F(UnscheduledReceives, AWholeMessageOutlivesItsSenderButHalfOfOneDoesNot) {
  announce(1, 100);
  announce(2, 100);
  ASSERT_TRUE(arrive(wire::ByeRecord{}));
  ASSERT_TRUE(data(1, 100, {0, 100}) && data(2, 100, {0, 99})) << "data may follow a BYE";
  engine.on_disconnect(channel());
  Buffer buffer(100);
  receive(buffer, 1);
  EXPECT_EQ(take(received), Cookies{1});
  EXPECT_EQ(buffer, pattern(100));
  receive(buffer, 2);
  EXPECT_EQ(take(received, Status::kPeerClosed), Cookies{2});
}

TEST_F(UnscheduledReceives, DataThatFitsNoRequestOrLacksCreditBreaksTheProtocol) {
  Buffer buffer(100);
  receive(buffer, 1);
  announce(1, 100);
  EXPECT_FALSE(data(1, 101, {0, 10}));
  EXPECT_FALSE(data(1, 100, {0, 101}));
  EXPECT_FALSE(data(2, 100, {0, 10}, wire::kPulled));
  EXPECT_FALSE(data(3, kInitialCredit - 127, {0, 10}));
  EXPECT_FALSE(data(4, 1 << 30, {0, 10}));
  announce(5, 100);
  ASSERT_TRUE(data(5, 10, {0, 10}));
  receive(buffer, 5);
  ASSERT_TRUE(data(1, 100, {0, 100}));
  ASSERT_EQ(received.size(), 2);
  EXPECT_EQ(received.back().status, Status::kPeerLost) << "its request promised more bytes than came";
}

}  // namespace
}  // namespace sluice::message
