// The rules under "Messages" and "Grants" in docs/design/protocol.md, and the copies of sends.
#include "tests/unit/message/rig.hpp"

namespace sluice::message {
namespace {

using enum SendMode;
using wire::CreditRecord;
using wire::EagerRecord;
using wire::GrantRecord;
using wire::RequestRecord;

constexpr uint64_t kMiB = 1 << 20;

using Eager = Rig;

TEST_F(Eager, ASendUpToTheLimitIsOneRecordAndCompletesAtOnce) {
  const Buffer payload = pattern(kEagerLimit);
  ASSERT_EQ(engine.send(channel(), {peer, payload, {7, 8, true, true}, {nullptr, 1}}), Status::kOk);
  const auto record = next<EagerRecord>();
  EXPECT_EQ(record.flags, wire::kHasData | wire::kUntagged);
  EXPECT_EQ(record.data, 8);
  EXPECT_EQ(carried, payload);
  send({}, 2, kInject);
  EXPECT_EQ(next<EagerRecord>().flags, 0);
  EXPECT_EQ(take(sent), Cookies{1});
  EXPECT_EQ(counters.tx_messages, 2);
  EXPECT_EQ(channel().unacked(), 2 * sizeof record + kEagerLimit);
}

TEST_F(Eager, AReceiveGetsTheEnvelopeAndAsMuchAsFits) {
  const Buffer payload = pattern(10);
  for (const size_t room : {9, 10, 11}) {
    Buffer buffer(room);
    receive(buffer, 7);
    ASSERT_TRUE(arrive(EagerRecord{.flags = wire::kHasData, .size = 10, .tag = 7, .data = 8}, payload));
    const Completion done = received.at(0);
    take(received, room < 10 ? Status::kTruncated : Status::kOk);
    EXPECT_TRUE(done.message.envelope.has_data);
    EXPECT_EQ(done.message.size, 10);
    EXPECT_TRUE(std::ranges::equal(done.received, pattern(std::min<size_t>(room, 10))));
  }
  eager(8);
  EXPECT_EQ(counters.rx_messages, 4);
  EXPECT_EQ(counters.unexpected_messages, 1);
}

TEST_F(Eager, ASendThatWaitsForArrivalCompletesWithTheAckOfItsLastByte) {
  send({}, 1, kArrived);
  const uint64_t end = channel().outbox.end();
  send({}, 2, kArrived);
  engine.on_acked(channel(), end - 1, 0);
  EXPECT_EQ(take(sent), Cookies{});
  engine.on_acked(channel(), end, 0);
  EXPECT_EQ(take(sent), Cookies{1});
}

TEST_F(Eager, ARecordCanBeReadAgainUntilItIsAcknowledged) {
  send(pattern(100));
  const uint64_t end = channel().outbox.end();
  engine.on_acked(channel(), end - 100, 0);
  engine.on_acked(channel(), 0, 0);
  EXPECT_EQ(channel().unacked(), 100);
  Buffer again(100);
  MessageEngine::read(channel(), wire::Lane::kOrdered, {end - 100, end}, again.data());
  EXPECT_EQ(again, pattern(100));
}

TEST_F(Eager, GoesStraightIntoTheTransportsRoomUnlessItWouldOvertake) {
  const Buffer payload = pattern(11);
  ring.resize(sizeof(EagerRecord) + 10);
  send(Bytes(payload).first(10), 1, kArrived);
  EXPECT_EQ(load<EagerRecord>(ring.data()).tag, 1);
  EXPECT_EQ(take(sent), Cookies{1});
  EXPECT_FALSE(has_next());
  send(payload, 2);
  send({}, 3);
  EXPECT_EQ(next<EagerRecord>().tag, 2);
  EXPECT_EQ(next<EagerRecord>().tag, 3);
}

TEST_F(Eager, AnUnknownRecordBreaksTheProtocol) {
  EXPECT_FALSE(arrive(EagerRecord{.type = wire::RecordType{99}}));
}

using Credit = Rig;

TEST_F(Credit, ASenderSpendsItToTheLastByteAndThenSendsRequests) {
  const Buffer half(24'576 / 2 - 128);
  for (int i = 0; i < 2; i++) send(half, 1), next<EagerRecord>();
  EXPECT_EQ(counters.credit_stalls, 0);
  const Buffer largest(kEagerLimit);
  send(largest, 2);
  EXPECT_EQ(next<RequestRecord>().flags, wire::kStarved);
  send({}, 3, kInject);
  next<RequestRecord>();
  EXPECT_EQ(take(sent), (Cookies{1, 1, 2})) << "a send without credit is copied";
  EXPECT_EQ(counters.credit_stalls, 2);
  EXPECT_EQ(counters.tx_messages, 4);
  ASSERT_TRUE(arrive(CreditRecord{.amount = 128}));
  send({});
  next<EagerRecord>();
}

TEST_F(Credit, APeerThatOverspendsBreaksTheProtocol) {
  for (int i = 0; i < 24'576 / 128; i++) ASSERT_TRUE(eager(0));
  EXPECT_FALSE(eager(0));
}

TEST_F(Credit, GoesBackByItselfOnlyOnceThePeerHasLessThanHalfTheWindow) {
  for (int i = 0; i <= 24'576 / 2 / 128; i++) {
    EXPECT_FALSE(has_next());
    receive({});
    eager(0);
  }
  EXPECT_EQ(next<CreditRecord>().amount, 24'576 / 2);
  EXPECT_TRUE(woken());
}

TEST_F(Credit, RidesOnASendOnceAQuarterOfTheWindowIsReceived) {
  for (int i = 0; i < 24'576 / 4 / 128; i++) {
    send({});
    next<EagerRecord>();
    receive({});
    eager(0);
  }
  send({});
  EXPECT_EQ(next<CreditRecord>().amount, 24'576 / 4);
}

TEST_F(Credit, MayWaitForTheNextPollUnlessTheProgramWorksOffABacklog) {
  defers_credit = true;
  Buffer buffer(24'576 / 8 - 128);
  for (int i = 0; i < 5; i++) receive(buffer), eager(0, buffer);
  EXPECT_FALSE(has_next());
  MessageEngine::put_urgent_credit(channel());
  EXPECT_EQ(next<CreditRecord>().amount, 24'576 / 2);
  for (int i = 0; i < 5; i++) eager(0, buffer);
  receive(buffer);
  EXPECT_EQ(next<CreditRecord>().amount, 24'576 / 4);
}

TEST_F(Credit, AWindowThatHoldsFewerThanEightMessagesDoublesWhenItRunsLow) {
  Buffer buffer(24'576 / 8 - 127);
  for (int i = 0; i < 4; i++) receive(buffer), eager(0, buffer);
  EXPECT_EQ(next<CreditRecord>().amount, 4 * (buffer.size() + 128) + 24'576);
}

TEST_F(Credit, ARequestThatLackedItDoublesTheWindow) {
  request(1, 100);
  EXPECT_FALSE(has_next());
  request(2, 100, wire::kStarved);
  EXPECT_EQ(next<CreditRecord>().amount, 24'576);
}

TEST(CreditAccount, DoublesUpToAMebibyteForAPeerThatUsesIt) {
  CreditAccount account;
  CreditBudget budget{.left = 1 << 30};
  uint64_t window = kInitialCredit;
  uint64_t held = window;
  for (int i = 0; i < 8; i++) {
    ASSERT_TRUE(account.spend(held));
    held = account.on_starved(budget);
    EXPECT_EQ(held, std::min(window, kMiB - window));
    window += held;
  }
  EXPECT_EQ(budget.left, (1 << 30) - (kMiB - kInitialCredit));
  account.close(budget);
  account.close(budget);
  EXPECT_EQ(budget.left, 1 << 30);
}

TEST(CreditAccount, GrowsNoFurtherThanFourTimesWhileThePeerHoldsMostOfIt) {
  CreditAccount account;
  CreditBudget budget;
  EXPECT_EQ(account.on_starved(budget), kInitialCredit);
  EXPECT_EQ(account.on_starved(budget), 2 * kInitialCredit);
  EXPECT_EQ(account.on_starved(budget), 0);
  account.spend(2 * kInitialCredit);
  EXPECT_EQ(account.on_starved(budget), 4 * kInitialCredit);
}

TEST(CreditAccount, TakesOnlyASmallPartOfWhatIsLeftOfTheBudget) {
  CreditBudget budget{.left = 12'800};
  EXPECT_EQ(CreditAccount().on_starved(budget), 100);
}

TEST_F(Credit, OnALongPathGrowsToThreePipesAndAtMost16MiB) {
  for (const auto& [pipe, window] :
       {std::pair(512 << 10, 1 << 20), {1 << 20, 3 << 20}, {64 << 20, 16 << 20}}) {
    CreditBudget budget;
    CreditAccount account;
    uint32_t given = kInitialCredit;
    for (uint32_t held = given; held > 0; given += held) {
      ASSERT_TRUE(account.spend(held));
      held = account.on_starved(budget, pipe);
    }
    EXPECT_EQ(given, window);
  }
}

class Sending : public Rig {
 protected:
  uint64_t start(uint64_t tag) {
    send(payload, tag, kDelivered);
    return next<RequestRecord>().transfer;
  }
  bool grant(uint64_t transfer, uint32_t size, uint8_t flags = 0) {
    return arrive(GrantRecord{.flags = flags, .size = size, .transfer = transfer});
  }
  const Buffer payload = pattern(100);
};

TEST_F(Sending, GrantsLayOutTheBulkLaneInTheirOrder) {
  const uint64_t first = start(1);
  const uint64_t second = start(2);
  ASSERT_TRUE(grant(second, 30) && grant(first, 100, wire::kLast) && grant(second, 70, wire::kLast));
  EXPECT_TRUE(woken());
  Buffer lane = pattern(30);
  lane.insert(lane.end(), payload.begin(), payload.end());
  lane.insert(lane.end(), payload.begin() + 30, payload.end());
  for (uint64_t begin = 0; begin < 200; begin += 10) {
    Buffer bytes(std::min<uint64_t>(125, 200 - begin));
    MessageEngine::read(channel(), wire::Lane::kBulk,
                        {kFirstOffset + begin, kFirstOffset + begin + bytes.size()}, bytes.data());
    EXPECT_TRUE(std::ranges::equal(bytes, Bytes(lane).subspan(begin, bytes.size())));
    const Bytes in_place = RendezvousSender::source(channel(), kFirstOffset + begin);
    EXPECT_EQ(in_place.size(), (begin < 30 ? 30 : begin < 130 ? 130 : 200) - begin);
    EXPECT_EQ(in_place.front(), lane[begin]);
  }
  engine.on_acked(channel(), 0, kFirstOffset + 129);
  EXPECT_EQ(take(sent), Cookies{});
  engine.on_acked(channel(), 0, kFirstOffset + 130);
  EXPECT_EQ(take(sent), Cookies{1});
  EXPECT_TRUE(channel().owes_bytes());
  acknowledge_all();
  EXPECT_EQ(take(sent), Cookies{2});
  EXPECT_FALSE(channel().owes_bytes());
}

TEST_F(Sending, AnEmptyLastGrantCompletesTheSendWithoutAnAck) {
  ASSERT_TRUE(grant(start(1), 0, wire::kLast));
  EXPECT_EQ(take(sent), Cookies{1});
  EXPECT_EQ(counters.credit_stalls, 0);
}

TEST_F(Sending, AGrantThatFitsNoRequestBreaksTheProtocol) {
  const uint64_t transfer = start(1);
  EXPECT_FALSE(grant(transfer + 1, 10));
  EXPECT_FALSE(grant(transfer, 0));
  EXPECT_TRUE(grant(transfer, 60));
  EXPECT_FALSE(grant(transfer, 41));
  peer = 2;
  EXPECT_FALSE(grant(transfer, 10));
  peer = 1;
  EXPECT_TRUE(grant(transfer, 10, wire::kLast));
  EXPECT_FALSE(grant(transfer, 10));
}

class Receiving : public Rig {
 protected:
  void match(uint64_t tag, size_t size) {
    receive(MutableBytes(buffer).first(size), tag);
    request(tag, size);
  }
  Buffer buffer = Buffer(2 * kMiB);
};

TEST_F(Receiving, BytesLandInTheirReceivesInWhateverOrderTheyCome) {
  const Buffer lane = pattern(100);
  const MutableBytes first = MutableBytes(buffer).first(40);
  const MutableBytes second = MutableBytes(buffer).subspan(40, 60);
  EXPECT_TRUE(RendezvousReceiver::next_target(channel()).empty());
  receive(first, 1);
  request(1, 40);
  request(2, 999);
  receive(second, 2);
  EXPECT_TRUE(woken());
  EXPECT_EQ(next<GrantRecord>().flags, wire::kLast);
  EXPECT_EQ(next<GrantRecord>().size, 60) << "a short receive grants only what fits";
  engine.on_data(channel(), wire::Lane::kBulk, kFirstOffset + 30, Bytes(lane).subspan(30, 40), kFirstOffset);
  bulk(Bytes(lane).first(10));
  EXPECT_EQ(RendezvousReceiver::next_target(channel()).data(), &first[10]);
  EXPECT_EQ(RendezvousReceiver::next_target(channel()).size(), 30);
  EXPECT_EQ(take(received), Cookies{});
  engine.on_data(channel(), wire::Lane::kBulk, kFirstOffset + 10, Bytes(lane).subspan(10, 20),
                 kFirstOffset + 70);
  EXPECT_EQ(take(received), Cookies{1});
  bulk(Bytes(lane).subspan(70));
  EXPECT_EQ(take(received, Status::kTruncated), Cookies{2});
  EXPECT_TRUE(std::equal(lane.begin(), lane.end(), buffer.begin()));
}

TEST_F(Receiving, AMebibyteIsGrantedAndMoreOnceAQuarterOfItHasArrived) {
  match(1, 2 * kMiB);
  const auto first = next<GrantRecord>();
  EXPECT_EQ(first.size, kMiB);
  EXPECT_EQ(first.flags, 0);
  bulk(Buffer(kMiB / 4 - 1));
  EXPECT_FALSE(has_next());
  bulk(Buffer(1));
  EXPECT_EQ(next<GrantRecord>().size, kMiB / 4);
  bulk(Buffer(kMiB));
  const auto last = next<GrantRecord>();
  EXPECT_EQ(last.size, 3 * kMiB / 4);
  EXPECT_EQ(last.flags, wire::kLast);
}

TEST_F(Receiving, SendersShareTheMebibyteButGetAtLeast8KiB) {
  for (peer = 1; peer <= 140; peer++) {
    match(1, 2 * kMiB);
    ASSERT_EQ(next<GrantRecord>().size, std::max<uint64_t>(kMiB / peer, 8192));
  }
}

TEST_F(Receiving, AtMost1024GrantsToASenderAreOutstanding) {
  for (uint64_t tag = 0; tag < 1025; tag++) match(tag, 1);
  for (int i = 0; i < 1024; i++) next<GrantRecord>();
  EXPECT_FALSE(has_next());
  bulk(Buffer(1));
  EXPECT_EQ(next<GrantRecord>().transfer, 1024);
}

TEST_F(Receiving, OnALongPathGrantsReachThreePipesAhead) {
  channel().pipe = kMiB / 2;
  match(1, 2 * kMiB);
  EXPECT_EQ(next<GrantRecord>().size, 3 * kMiB / 2);
}

TEST_F(Receiving, AMessageOvertakesOnlyMessagesOfOver64KiB) {
  match(1, kBufferedLimit + 1);
  receive({}, 2);
  eager(2);
  EXPECT_EQ(take(received), Cookies{2});
  match(3, kBufferedLimit);
  receive({}, 4);
  eager(4);
  bulk(Buffer(kBufferedLimit + 1));
  EXPECT_EQ(take(received), Cookies{});
  bulk(Buffer(kBufferedLimit));
  EXPECT_EQ(take(received), (Cookies{3, 4, 1}));
}

TEST_F(Receiving, TheTransferWithTheFewestBytesLeftIsGrantedFirst) {
  match(1, 2 * kMiB);
  next<GrantRecord>();
  for (const uint64_t kib : {300, 100, 1500, 200}) match(kib, kib << 10);
  bulk(Buffer(kMiB));
  for (const uint64_t transfer : {100, 200, 300, 1}) EXPECT_EQ(next<GrantRecord>().transfer, transfer);
  EXPECT_FALSE(has_next());
}

TEST_F(Receiving, TheOldestTransferIsGrantedOnceOthersHaveHadAMebibyte) {
  match(0, 2 * kMiB);
  next<GrantRecord>();
  for (uint64_t tag = 1; tag <= 100; tag++) match(tag, kMiB / 4);
  for (const uint64_t transfer : {1, 2, 3, 4, 0, 5, 6, 7, 8, 0}) {
    bulk(Buffer(kMiB / 4));
    EXPECT_EQ(next<GrantRecord>().transfer, transfer);
  }
}

TEST_F(Receiving, AReceiveIsUnderWayFromItsMatchToItsCompletion) {
  std::array<char, 3> contexts{};
  for (uint64_t tag = 0; tag < 3; tag++) receive(MutableBytes(buffer).first(1), tag, &contexts[tag]);
  request(0, 1);
  eager(1);
  EXPECT_TRUE(engine.is_receiving(&contexts[0]));
  EXPECT_TRUE(engine.is_receiving(&contexts[1]));
  EXPECT_FALSE(engine.is_receiving(&contexts[2]));
  bulk(Buffer(1));
  EXPECT_FALSE(engine.is_receiving(&contexts[0]));
}

class Copies : public Rig {
 protected:
  // Returns how many sends the pass completes.
  size_t pass() {
    engine.on_timer(now = std::max(now, engine.deadline()));
    return std::exchange(sent, {}).size();
  }
  void deliver_oldest() { ASSERT_TRUE(arrive(wire::PullRecord{.transfer = oldest++})); }
  // Sends until one has to wait, and returns how many did not.
  size_t fill() {
    size_t count = 0;
    for (; send(payload), !std::exchange(sent, {}).empty(); count++) {
      if (count > 1000) throw std::runtime_error("there is no limit");
    }
    return count;
  }

  // The largest that costs a round number.
  Buffer payload = pattern(kBufferedLimit - 128);
  Time now = 1s;
  uint64_t oldest = 0;
};

TEST_F(Copies, ASendOfUpTo64KiBIsCopiedOnceItHasWaitedFromOnePassToTheNext) {
  EXPECT_EQ(engine.deadline(), kNever);
  payload = pattern(kBufferedLimit + 1);
  send(payload, 1);
  send(Bytes(payload).first(kEagerLimit + 1), 2, kArrived);
  EXPECT_EQ(engine.deadline(), kNever) << "these wait for their receives";
  next<RequestRecord>(), next<RequestRecord>();
  send(Bytes(payload).first(kBufferedLimit), 3);
  EXPECT_EQ(pass(), 0);
  EXPECT_EQ(engine.deadline(), now + 100us);
  EXPECT_FALSE(channel().owes_bytes());
  EXPECT_EQ(pass(), 1);
  EXPECT_TRUE(channel().owes_bytes());
  EXPECT_EQ(engine.deadline(), kNever);

  std::ranges::fill(payload, std::byte{0});
  arrive(wire::PullRecord{.transfer = next<RequestRecord>().transfer});
  next<wire::DataRecord>();
  EXPECT_EQ(carried, pattern(carried.size()));
  acknowledge_all();
  EXPECT_EQ(take(sent), Cookies{}) << "it completes only once";
}

TEST_F(Copies, ASendThatIsMatchedInTimeIsNotCopied) {
  send(payload);
  deliver_oldest();
  EXPECT_EQ(take(sent), Cookies{0});
  EXPECT_EQ(engine.deadline(), kNever);
}

TEST_F(Copies, OnePassCopiesAtMostAMebibyte) {
  for (int i = 0; i < 20; i++) send(payload);
  for (const size_t copied : {0, 16, 4}) EXPECT_EQ(pass(), copied);
}

TEST_F(Copies, TheBufferGrowsPast32MiBOnlyWhileItDoesNotDrain) {
  send(payload);
  pass(), pass();
  EXPECT_EQ(fill(), 511);
  deliver_oldest();
  EXPECT_EQ(fill(), 1);
  EXPECT_EQ(pass(), 0);
  EXPECT_EQ(pass(), 0) << "it drained before the last pass, which therefore added no room";
  EXPECT_EQ(pass(), 2);
  EXPECT_EQ(fill(), 14);

  // It keeps its size until half of the usual size is left.
  for (int i = 0; i < 272; i++) deliver_oldest();
  EXPECT_EQ(fill(), 272);
  for (int i = 0; i < 274; i++) deliver_oldest();
  sent.clear();
  EXPECT_EQ(fill(), 257);
}

TEST_F(Copies, AtTheCapTheBufferNamesThePeerThatHoldsItUp) {
  const SendBuffer& buffer = engine.send_buffer();
  send(payload);
  size_t copies = pass() + pass();
  for (int i = 0; i < 1000 && !buffer.full_since(kNever); i++) {
    if (engine.deadline() == kNever) copies += fill();
    copies += pass();
  }
  EXPECT_EQ(copies, 256 * 16);
  const Time since = now;
  EXPECT_EQ(engine.deadline(), now + 10ms);
  pass();
  EXPECT_EQ(buffer.full_since(since), std::nullopt);
  EXPECT_EQ(buffer.full_since(since + 1ns), 1);
  deliver_oldest();
  EXPECT_EQ(buffer.full_since(kNever), std::nullopt);
  EXPECT_EQ(pass(), 1);

  peer = 2;
  while (send({}, 0, kInject) == Status::kOk) next<EagerRecord>();
  EXPECT_FALSE(has_next());
  pass();
  EXPECT_EQ(buffer.full_since(kNever), std::nullopt) << "nothing waits until the inject is tried again";
  EXPECT_EQ(send({}, 0, kInject), Status::kAgain);
  EXPECT_EQ(buffer.full_since(kNever), 2);
}

}  // namespace
}  // namespace sluice::message
