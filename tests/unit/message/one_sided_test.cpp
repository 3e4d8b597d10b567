// The rules under "One-sided operations" in docs/design/protocol.md.
#include <sys/mman.h>

#include "tests/unit/message/rig.hpp"

namespace sluice::message {
namespace {

using enum Access::Kind;
using wire::AccessRecord;
using wire::ReplyRecord;

constexpr uint16_t kPiece = 16'384;

class Initiating : public Rig {
 protected:
  Status start(const Access& access) { return engine.access(channel(), access); }
  size_t pieces() {
    size_t count = 0;
    for (; has_next(); count++) next<AccessRecord>();
    return count;
  }
  // With their overhead, these pieces cost 512 KiB.
  void fill_the_window() {
    for (int i = 0; i < 32; i++) start({.source = Bytes(large).first(kPiece - 128)});
    ASSERT_EQ(pieces(), 32);
  }

  Buffer large = pattern(kPiece + 10);
};

TEST_F(Initiating, AWriteGoesInPiecesAndCompletesWithTheLastReply) {
  start({.key = 5, .address = 6, .source = large, .data = 7, .has_data = true, .ticket = {nullptr, 1}});
  for (const uint64_t offset : {0, +kPiece}) {
    const auto piece = next<AccessRecord>();
    EXPECT_EQ(piece.flags, wire::kHasData);
    EXPECT_EQ(piece.offset, offset);
    EXPECT_EQ(piece.total, large.size());
    EXPECT_TRUE(std::ranges::equal(carried, Bytes(large).subspan(offset, offset == 0 ? kPiece : 10)));
    EXPECT_EQ(take(accessed), Cookies{});
    EXPECT_TRUE(arrive(ReplyRecord{}));
  }
  EXPECT_EQ(take(accessed), Cookies{1});
}

TEST_F(Initiating, AReadGathersItsRepliesAndOneRefusalFailsIt) {
  Buffer result(large.size());
  for (int i = 0; i < 2; i++) start({.kind = kRead, .result = result});
  EXPECT_EQ(next<AccessRecord>().flags, wire::kFetch);
  EXPECT_TRUE(arrive(ReplyRecord{.size = kPiece}, Bytes(large).first(kPiece)));
  EXPECT_TRUE(arrive(ReplyRecord{.size = 10}, Bytes(large).last(10)));
  EXPECT_EQ(take(accessed).size(), 1);
  EXPECT_EQ(result, large);
  EXPECT_TRUE(arrive(ReplyRecord{.flags = wire::kRefused}));
  EXPECT_TRUE(arrive(ReplyRecord{.size = 10}, Bytes(large).last(10)));
  EXPECT_EQ(take(accessed, Status::kRefused).size(), 1);
}

TEST_F(Initiating, AReplyThatFitsNoPieceBreaksTheProtocol) {
  EXPECT_FALSE(arrive(ReplyRecord{}));
  start({.kind = kRead, .result = MutableBytes(large).first(8)});
  EXPECT_FALSE(arrive(ReplyRecord{.size = 9}, Buffer(9)));
}

TEST_F(Initiating, PiecesWaitWhileHalfAMebibyteIsUnansweredAndAnInjectIsCopiedMeanwhile) {
  fill_the_window();
  Buffer operands = pattern(2 * kMaxAtomicSize);
  start({.kind = kAtomic,
         .source = Bytes(operands).first(kMaxAtomicSize),
         .compare = Bytes(operands).last(kMaxAtomicSize),
         .op = Operator::kSwapIfEqual,
         .inject = true});
  std::ranges::fill(operands, std::byte{0});
  EXPECT_FALSE(has_next());
  arrive(ReplyRecord{});
  EXPECT_TRUE(woken());
  EXPECT_EQ(next<AccessRecord>().length, kMaxAtomicSize);
  EXPECT_EQ(carried, pattern(2 * kMaxAtomicSize));
}

TEST_F(Initiating, AnInjectIsRefusedWhile1024OperationsArePending) {
  for (int i = 0; i < 1024; i++) ASSERT_EQ(start({.inject = true}), Status::kOk);
  EXPECT_EQ(start({.inject = true}), Status::kAgain);
  EXPECT_EQ(start({}), Status::kOk);
}

TEST_F(Initiating, OperationsThatStillWaitFailWithTheirPeer) {
  fill_the_window();
  start({});
  engine.on_disconnect(channel());
  EXPECT_EQ(take(accessed, Status::kPeerLost).size(), 33);
  EXPECT_EQ(channel().next_to_issue, nullptr);
}

class Serving : public Rig {
 protected:
  enum Key : uint8_t { kOpen, kReadOnly, kWriteOnly };
  static constexpr uint64_t kAddress = 5000;

  Serving() {
    regions.add(kOpen, {memory, kAddress, true, true});
    regions.add(kReadOnly, {memory, kAddress, true, false});
    regions.add(kWriteOnly, {memory, kAddress, false, true});
    engine.expose(&regions);
  }

  // A whole operation on the region's first bytes.
  static AccessRecord record(Access::Kind kind, uint32_t length, Operator op = Operator::kSum) {
    const uint32_t operands = kind == kRead || op == Operator::kRead ? 0 : compares(op) ? 2 : 1;
    return {.flags = kind == kWrite ? uint8_t{0} : wire::kFetch,
            .size = static_cast<uint16_t>(operands * length),
            .kind = static_cast<uint8_t>(kind),
            .op = static_cast<uint8_t>(op),
            .datatype = static_cast<uint8_t>(Datatype::kUint16),
            .length = length,
            .address = kAddress,
            .total = length};
  }
  bool is_legal(const AccessRecord& access) { return arrive(access, pattern(access.size)); }
  bool is_allowed(AccessRecord access, uint64_t key = kOpen, uint64_t address = kAddress) {
    access.key = key;
    access.address = address;
    EXPECT_TRUE(is_legal(access));
    EXPECT_TRUE(woken());
    return next<ReplyRecord>().flags != wire::kRefused;
  }

  Buffer memory = Buffer(20'000);
  Regions regions;
};

TEST_F(Serving, AnAccessMustLieInARegionThatAllowsIt) {
  const uint64_t end = kAddress + memory.size();
  EXPECT_FALSE(is_allowed(record(kWrite, 8), 99));
  EXPECT_FALSE(is_allowed(record(kWrite, 8), kOpen, kAddress - 1));
  EXPECT_FALSE(is_allowed(record(kWrite, 8), kOpen, end - 7));
  EXPECT_FALSE(is_allowed(record(kWrite, 8), kReadOnly));
  EXPECT_FALSE(is_allowed(record(kWrite, 0), kReadOnly));
  EXPECT_FALSE(is_allowed(record(kRead, 8), kWriteOnly));
  EXPECT_FALSE(is_allowed(record(kAtomic, 8), kReadOnly));
  EXPECT_FALSE(is_allowed(record(kAtomic, 8), kWriteOnly));
  EXPECT_TRUE(is_allowed(record(kAtomic, 8, Operator::kRead), kReadOnly));
  EXPECT_TRUE(is_allowed(record(kWrite, 0), kOpen, end));
  EXPECT_EQ(memory, Buffer(memory.size()));

  EXPECT_TRUE(is_allowed(record(kWrite, 8), kWriteOnly, end - 8));
  EXPECT_TRUE(carried.empty());
  EXPECT_TRUE(is_allowed(record(kRead, 8), kReadOnly, end - 8));
  EXPECT_EQ(carried, pattern(8));
  regions.remove(kReadOnly);
  EXPECT_FALSE(is_allowed(record(kRead, 8), kReadOnly));
  engine.expose(nullptr);
  EXPECT_FALSE(is_allowed(record(kRead, 8)));
}

TEST_F(Serving, ARecordWhosePartsDoNotFitBreaksTheProtocol) {
  const auto is_legal_with = [&](AccessRecord access, void (*change)(AccessRecord&)) {
    change(access);
    return is_legal(access);
  };
  EXPECT_TRUE(is_legal(record(kRead, kPiece)));
  EXPECT_FALSE(is_legal(record(kRead, kPiece + 1)));
  EXPECT_TRUE(is_legal(record(kAtomic, 4096)));
  EXPECT_FALSE(is_legal(record(kAtomic, 4098)));
  EXPECT_FALSE(is_legal(record(kAtomic, 3)));
  EXPECT_FALSE(is_legal(record(Access::Kind{3}, 8)));
  EXPECT_FALSE(is_legal_with(record(kAtomic, 8), [](AccessRecord& access) { access.datatype = 10; }));
  EXPECT_FALSE(is_legal_with(record(kWrite, 8), [](AccessRecord& access) { access.size = 7; }));
  EXPECT_FALSE(is_legal_with(record(kWrite, 8), [](AccessRecord& access) { access.offset = 1; }));
  EXPECT_FALSE(is_legal_with(record(kWrite, 8), [](AccessRecord& access) { access.offset = 9; }));
}

TEST_F(Serving, AnAtomicFetchesTheEarlierValueAndItsSecondOperandFollowsTheFirst) {
  memory[0] = std::byte{3};
  for (const std::array<uint16_t, 2> operands : {std::array<uint16_t, 2>{7, 3}, {8, 3}}) {
    const Buffer before(memory.begin(), memory.begin() + 2);
    ASSERT_TRUE(arrive(record(kAtomic, 2, Operator::kSwapIfEqual), bytes_of(operands)));
    next<ReplyRecord>();
    EXPECT_EQ(carried, before);
    EXPECT_EQ(load<uint16_t>(memory.data()), 7);
  }
}

TEST_F(Serving, OnlyTheLastPieceOfAnOperationWithDataSignals) {
  EXPECT_TRUE(is_allowed(record(kWrite, 8)));
  AccessRecord piece = record(kWrite, 8);
  piece.flags = wire::kHasData;
  piece.total = 16;
  EXPECT_TRUE(is_allowed(piece));
  EXPECT_TRUE(signalled.empty());
  piece.offset = 8;
  EXPECT_TRUE(is_allowed(piece));
  EXPECT_EQ(signalled.at(0).received.size(), 16);
}

TEST_F(Serving, NothingIsCarriedOutOrAnsweredAfterOurBye) {
  engine.close_channel(channel());
  next<wire::ByeRecord>();
  EXPECT_TRUE(is_legal(record(kWrite, 8)));
  EXPECT_FALSE(has_next());
  EXPECT_EQ(memory, Buffer(memory.size()));
}

template <class T>
T result_of(Datatype type, Operator op, T target, T operand, T compare = {}) {
  apply(type, op, std::as_writable_bytes(std::span(&target, 1)), bytes_of(operand).data(),
        bytes_of(compare).data());
  return target;
}

TEST(Atomics, ComputeWhatTheirNamesSay) {
  using enum Operator;
  const std::map<Operator, int8_t> of_minus6_and_3_against_5 = {{kRead, -6},
                                                                {kWrite, 3},
                                                                {kMin, -6},
                                                                {kMax, 3},
                                                                {kSum, -3},
                                                                {kProduct, -18},
                                                                {kLogicalOr, 1},
                                                                {kLogicalAnd, 1},
                                                                {kLogicalXor, 0},
                                                                {kBitOr, -5},
                                                                {kBitAnd, 2},
                                                                {kBitXor, -7},
                                                                {kSwapIfEqual, -6},
                                                                {kSwapIfUnequal, 3},
                                                                {kSwapIfLessOrEqual, -6},
                                                                {kSwapIfLess, -6},
                                                                {kSwapIfGreaterOrEqual, 3},
                                                                {kSwapIfGreater, 3},
                                                                {kSwapMasked, -5}};
  for (const auto& [op, expected] : of_minus6_and_3_against_5) {
    EXPECT_EQ(result_of<int8_t>(Datatype::kInt8, op, -6, 3, 5), expected) << static_cast<int>(op);
  }
  EXPECT_EQ(result_of<int32_t>(Datatype::kInt32, kSum, INT32_MAX, 1), INT32_MIN);
  EXPECT_EQ(result_of<uint64_t>(Datatype::kUint64, kMax, UINT64_MAX, 1), UINT64_MAX);
  EXPECT_EQ(result_of(Datatype::kDouble, kProduct, 1.5, -2.0), -3.0);
  EXPECT_EQ(element_size(Datatype::kFloat, kBitOr), 0);
}

TEST(Atomics, CompareAndJudgeTruthAtEveryBoundary) {
  using enum Operator;
  // For a target of 0 and of 5, against a first operand or a second of 0, 5 and 9.
  const std::map<Operator, std::string> outcomes = {
      {kLogicalOr, "011111"},   {kLogicalAnd, "000011"},           {kLogicalXor, "011100"},
      {kSwapIfEqual, "100010"}, {kSwapIfUnequal, "011101"},        {kSwapIfLessOrEqual, "100110"},
      {kSwapIfLess, "000100"},  {kSwapIfGreaterOrEqual, "111011"}, {kSwapIfGreater, "011001"}};
  for (const auto& [op, expected] : outcomes) {
    std::string found;
    for (const int target : {0, 5}) {
      for (const int value : {0, 5, 9})
        found += result_of(Datatype::kInt32, op, target, compares(op) ? 1 : value, value) == 1 ? '1' : '0';
    }
    EXPECT_EQ(found, expected) << static_cast<int>(op);
  }
}

TEST(Atomics, WorkElementByElement) {
  using Three = std::array<int16_t, 3>;
  EXPECT_EQ(result_of<Three>(Datatype::kInt16, Operator::kSwapIfEqual, {1, 2, 3}, {7, 8, 9}, {1, 0, 3}),
            (Three{7, 2, 9}));
  Three values{};
  const Three ones{1, 1, 1};
  apply(Datatype::kInt16, Operator::kSum, std::as_writable_bytes(std::span(values).first(2)),
        bytes_of(ones).data(), nullptr);
  EXPECT_EQ(values, (Three{1, 1, 0}));
}

TEST(Atomics, OnlyIntegersHaveBitOperators) {
  using enum Operator;
  for (int number = 0; number <= static_cast<int>(kSwapMasked) + 1; number++) {
    const auto op = static_cast<Operator>(number);
    const bool on_bits = (op >= kBitOr && op <= kBitXor) || op == kSwapMasked;
    EXPECT_EQ(element_size(Datatype::kInt16, op), op > kSwapMasked ? 0 : 2);
    EXPECT_EQ(element_size(Datatype::kDouble, op), op > kSwapMasked || on_bits ? 0 : 8);
  }
}

// A store, even of the same value, could undo one that the application has just made.
TEST(Atomics, ASwapThatFailsStoresNothing) {
  void* page = mmap(nullptr, 4, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  const MutableBytes target(static_cast<std::byte*>(page), 4);
  const int one = 1;
  apply(Datatype::kInt32, Operator::kSwapIfEqual, target, bytes_of(one).data(), bytes_of(one).data());
  apply(Datatype::kInt32, Operator::kRead, target, nullptr, nullptr);
  EXPECT_EQ(load<int>(target.data()), 0);
  munmap(page, 4);
}

}  // namespace
}  // namespace sluice::message
