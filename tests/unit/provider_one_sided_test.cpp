// The provider's memory regions, RMA and atomics.

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include <numeric>
#include <set>
#include <thread>

#include "tests/unit/provider_rig.hpp"

namespace sluice::provider_test {
namespace {

using Numbers = std::vector<int64_t>;
constexpr size_t kNumber = sizeof(int64_t);

// Zeroed memory that peers can reach.
struct Window {
  Window(const Rank& owner, size_t count, uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE)
      : numbers(count) {
    const iovec list{numbers.data(), count * kNumber};
    const fi_mr_attr attributes{.mr_iov = &list, .iov_count = 1, .access = access, .requested_key = 1};
    fid_mr* opened = nullptr;
    must(fi_mr_regattr(owner.domain, &attributes, 0, &opened));
    region.reset(opened);
    key = fi_mr_key(opened);
  }
  uint64_t at(size_t index) const { return reinterpret_cast<uintptr_t>(numbers.data()) + index * kNumber; }

  Numbers numbers;
  std::unique_ptr<fid_mr, void (*)(fid_mr*)> region{nullptr, [](fid_mr* open) { fi_close(&open->fid); }};
  uint64_t key = 0;
};

class OneSided : public TwoRanks {
 protected:
  // These give the error of the completion.
  int write(const Numbers& source, uint64_t address, uint64_t key) {
    must(fi_write(a.ep, source.data(), source.size() * kNumber, nullptr, to_b, address, key, &context));
    return a.next().err;
  }
  int read(Numbers& result, uint64_t address, uint64_t key) {
    must(fi_read(a.ep, result.data(), result.size() * kNumber, nullptr, to_b, address, key, &context));
    return a.next().err;
  }
};

TEST_P(OneSided, AReadSeesTheWriteBeforeIt) {
  const Window window(b, 200'002);
  Numbers source(200'000);
  Numbers result(window.numbers.size(), -1);
  std::iota(source.begin(), source.end(), 1);
  must(fi_write(a.ep, source.data(), source.size() * kNumber, nullptr, to_b, window.at(1), window.key,
                &source));
  must(fi_read(a.ep, result.data(), result.size() * kNumber, nullptr, to_b, window.at(0), window.key,
               &result));
  EXPECT_EQ(a.next().flags, FI_RMA | FI_WRITE);
  EXPECT_EQ(a.next().flags, FI_RMA | FI_READ);
  source.insert(source.begin(), 0);
  source.push_back(0);
  EXPECT_TRUE(result == source);
  EXPECT_TRUE(window.numbers == source);
  EXPECT_EQ(b.next(10ms).err, FI_ETIMEDOUT) << "the target is not told";
}

TEST(ProviderRegions, AGpuBufferIsRefusedByName) {
  const Rank rank(full_hints());
  int64_t number = 0;
  const iovec list{&number, sizeof number};
  const auto refusal = [&](fi_hmem_iface interface, uint64_t flags) {
    const fi_mr_attr attributes{.mr_iov = &list, .iov_count = 1, .iface = interface};
    fid_mr* region = nullptr;
    testing::internal::CaptureStderr();
    EXPECT_EQ(fi_mr_regattr(rank.domain, &attributes, flags, &region), -FI_ENOSYS);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(refusal(FI_HMEM_CUDA, 0), testing::HasSubstr("GPU buffer (CUDA)"));
  EXPECT_THAT(refusal(FI_HMEM_ZE, 0), testing::HasSubstr("GPU buffer (Level Zero)"));
  EXPECT_THAT(refusal(FI_HMEM_SYNAPSEAI, 0), testing::HasSubstr("GPU buffer (SynapseAI)"));
  EXPECT_THAT(refusal(FI_HMEM_SYSTEM, FI_HMEM_DEVICE_ONLY), testing::HasSubstr("GPU buffer"));
}

TEST_P(OneSided, AnAccessOutsideItsRegionFailsAndWritesNothing) {
  Window window(b, 10'000);
  const Window read_only(b, 1, FI_REMOTE_READ);
  const Window write_only(b, 1, FI_REMOTE_WRITE);
  const Numbers ones(10'000, 1);
  Numbers one{1};
  EXPECT_EQ(write(ones, window.at(0) + 1, window.key), FI_EACCES);
  EXPECT_EQ(write(ones, window.at(0) - 1, window.key), FI_EACCES);
  EXPECT_EQ(write(ones, window.at(0), window.key + 1), FI_EACCES);
  EXPECT_EQ(write(one, read_only.at(0), read_only.key), FI_EACCES);
  EXPECT_EQ(read(one, write_only.at(0), write_only.key), FI_EACCES);
  EXPECT_EQ(read(one, window.at(10'000), window.key), FI_EACCES);
  must(fi_atomic(a.ep, ones.data(), 2, nullptr, to_b, window.at(9'999), window.key, FI_INT64, FI_SUM,
                 &context));
  EXPECT_EQ(a.next().err, FI_EACCES);
  window.region.reset();
  EXPECT_EQ(write(ones, window.at(0), window.key), FI_EACCES);
  EXPECT_TRUE(window.numbers == Numbers(10'000));
  EXPECT_EQ(std::tuple(one[0], read_only.numbers[0]), std::tuple(1, 0));
  EXPECT_EQ(std::tuple(fi_cntr_read(a.transmitted), fi_cntr_readerr(a.transmitted)), std::tuple(0U, 8U));
}

// As MPICH uses it.
TEST_P(OneSided, AnInjectShowsOnTheCounterAndInTheQueueOnlyIfItFails) {
  const Window window(b, 100);
  for (int64_t i = 0; i < 100; ++i) must(fi_inject_write(a.ep, &i, kNumber, to_b, window.at(i), window.key));
  ASSERT_EQ(fi_cntr_wait(a.transmitted, 100, 10'000), 0);
  for (int64_t i = 0; i < 100; ++i) ASSERT_EQ(window.numbers[i], i);
  must(fi_inject_write(a.ep, "x", 1, to_b, window.at(100), window.key));
  EXPECT_EQ(a.next().err, FI_EACCES);
  EXPECT_EQ(fi_cntr_wait(a.transmitted, 101, 0), -FI_EAVAIL);
}

TEST_P(OneSided, AWriteWithDataTellsTheTargetOnceItIsWhole) {
  const Window window(b, 50'000);
  const Numbers ones(50'000, 1);
  must(fi_writedata(a.ep, ones.data(), ones.size() * kNumber, nullptr, 77, to_b, window.at(0), window.key,
                    &context));
  const auto entry = b.next();
  EXPECT_EQ(std::tuple(entry.err, entry.flags, entry.len, entry.data),
            std::tuple(0, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, ones.size() * kNumber, 77U));
  EXPECT_TRUE(window.numbers == ones);
  EXPECT_EQ(a.next().op_context, &context);
}

TEST_P(OneSided, EachOperatorGivesItsOwnResult) {
  // The target holds 12 and the operand is 10. The three results are for a comparand of 6, 12 and 20.
  const std::vector<std::pair<fi_op, Numbers>> cases{{FI_MIN, {10, 10, 10}},
                                                     {FI_MAX, {12, 12, 12}},
                                                     {FI_SUM, {22, 22, 22}},
                                                     {FI_PROD, {120, 120, 120}},
                                                     {FI_LOR, {1, 1, 1}},
                                                     {FI_LAND, {1, 1, 1}},
                                                     {FI_BOR, {14, 14, 14}},
                                                     {FI_BAND, {8, 8, 8}},
                                                     {FI_LXOR, {0, 0, 0}},
                                                     {FI_BXOR, {6, 6, 6}},
                                                     {FI_ATOMIC_READ, {12, 12, 12}},
                                                     {FI_ATOMIC_WRITE, {10, 10, 10}},
                                                     {FI_CSWAP, {12, 10, 12}},
                                                     {FI_CSWAP_NE, {10, 12, 10}},
                                                     {FI_CSWAP_LE, {10, 10, 12}},
                                                     {FI_CSWAP_LT, {10, 12, 12}},
                                                     {FI_CSWAP_GE, {12, 10, 10}},
                                                     {FI_CSWAP_GT, {12, 12, 10}},
                                                     {FI_MSWAP, {10, 8, 8}}};
  const Numbers operand(3, 10);
  const Numbers comparand{6, 12, 20};
  for (const auto& [op, expected] : cases) {
    const Window window(b, 3);
    Numbers before(3);
    ASSERT_EQ(write(Numbers(3, 12), window.at(0), window.key), 0);
    must(op >= FI_CSWAP
             ? fi_compare_atomic(a.ep, operand.data(), 3, nullptr, comparand.data(), nullptr, before.data(),
                                 nullptr, to_b, window.at(0), window.key, FI_INT64, op, &context)
             : fi_fetch_atomic(a.ep, operand.data(), 3, nullptr, before.data(), nullptr, to_b, window.at(0),
                               window.key, FI_INT64, op, &context));
    EXPECT_EQ(a.next().flags, FI_ATOMIC | FI_READ);
    EXPECT_EQ(std::tuple(before, window.numbers), std::tuple(Numbers(3, 12), expected)) << "operator " << op;
  }
}

TEST_P(OneSided, ThreadsAndTheOwnerDrawEachTicketOnce) {
  constexpr size_t kEach = 500;
  const Window window(b, 1);
  Numbers tickets(3 * kEach, -1);
  const int64_t one = 1;
  const auto draw = [&](const Rank* rank, fi_addr_t owner, size_t first) {
    for (size_t i = first; i < first + kEach; ++i) {
      must(fi_fetch_atomic(rank->ep, &one, 1, nullptr, &tickets[i], nullptr, owner, window.at(0), window.key,
                           FI_INT64, FI_SUM, &context));
    }
    for (size_t i = 0; i < kEach; ++i) ASSERT_EQ(rank->next().err, 0);
  };
  {
    const std::jthread first(draw, &a, to_b, 0);
    const std::jthread second(draw, &a, to_b, kEach);
    draw(&b, b.insert(b.name), 2 * kEach);
  }
  std::ranges::sort(tickets);
  for (size_t i = 0; i < tickets.size(); ++i) ASSERT_EQ(tickets[i], i);
}

INSTANTIATE_TEST_SUITE_P(Provider, OneSided, testing::Bool(), path_name);

TEST(ProviderMemory, KeysFollowNoPattern) {
  const Rank rank(full_hints());
  std::set<uint64_t> high_halves;
  for (int i = 0; i < 20; ++i) high_halves.insert(Window(rank, 1).key >> 32);
  EXPECT_GE(high_halves.size(), 19);
}

TEST(ProviderMemory, TheQueryNamesWhatAtomicsCanDo) {
  const Rank rank(full_hints());
  fi_atomic_attr limits{};
  must(fi_query_atomic(rank.domain, FI_FLOAT, FI_SUM, &limits, FI_FETCH_ATOMIC));
  EXPECT_EQ(std::tuple(limits.count, limits.size), std::tuple(1024U, 4U));
  EXPECT_EQ(fi_query_atomic(rank.domain, FI_FLOAT, FI_BOR, &limits, 0), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_query_atomic(rank.domain, FI_LONG_DOUBLE, FI_SUM, &limits, 0), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_query_atomic(rank.domain, FI_INT8, FI_CSWAP, &limits, FI_FETCH_ATOMIC), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_query_atomic(rank.domain, FI_INT8, FI_ATOMIC_READ, &limits, 0), -FI_EOPNOTSUPP);
}

TEST(ProviderMemory, AMisshapenCallIsRefusedAtOnce) {
  const Rank rank(full_hints());
  const fi_addr_t self = rank.insert(rank.name);
  Window window(rank, 10'000);
  const void* source = window.numbers.data();
  fid_mr* region = nullptr;
  EXPECT_EQ(fi_mr_reg(rank.domain, nullptr, SIZE_MAX, FI_REMOTE_WRITE, 0, 0, 0, &region, nullptr),
            -FI_EINVAL);
  EXPECT_EQ(
      fi_inject_write(rank.ep, source, rank.info->tx_attr->inject_size + 1, self, window.at(0), window.key),
      -FI_EMSGSIZE);
  for (const size_t count : {size_t{513}, SIZE_MAX / kNumber + 2}) {
    EXPECT_EQ(fi_inject_atomic(rank.ep, source, count, self, window.at(0), window.key, FI_INT64, FI_SUM),
              -FI_EMSGSIZE);
  }
  const fi_ioc operands{window.numbers.data(), 2};
  fi_ioc results{window.numbers.data(), 1};
  EXPECT_EQ(fi_fetch_atomicv(rank.ep, &operands, nullptr, 1, &results, nullptr, 1, self, window.at(0),
                             window.key, FI_INT64, FI_SUM, nullptr),
            -FI_EINVAL);
  const iovec buffer{window.numbers.data(), 16};
  const fi_rma_iov target{window.at(0), 8, window.key};
  const fi_msg_rma message{
      .msg_iov = &buffer, .iov_count = 1, .addr = self, .rma_iov = &target, .rma_iov_count = 1};
  EXPECT_EQ(fi_writemsg(rank.ep, &message, 0), -FI_EINVAL);
  EXPECT_EQ(fi_writemsg(rank.ep, &message, FI_FENCE), -FI_EBADFLAGS);
}

}  // namespace
}  // namespace sluice::provider_test
