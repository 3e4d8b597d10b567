// What older libfabric programs ask of the provider.

#include <rdma/fi_rma.h>

#include "tests/unit/provider_rig.hpp"

namespace sluice::provider_test {
namespace {

// FI_MR_BASIC and FI_MR_SCALABLE, whose names make libfabric 2 warn.
constexpr int kBasicMode = 1;
constexpr int kScalableMode = 2;

constexpr uint32_t kOld = FI_VERSION(1, 4);
constexpr uint32_t kNew = FI_VERSION(1, 17);
constexpr int kRefused = -1;

Info hints_with(uint64_t caps, int memory_mode) {
  Info hints = make_hints();
  hints->caps = caps;
  hints->domain_attr->mr_mode = memory_mode;
  return hints;
}

int answer(uint32_t version, uint64_t caps, int memory_mode) {
  const Info info = query(hints_with(caps, memory_mode), version);
  return info ? info->domain_attr->mr_mode : kRefused;
}

TEST(OldApi, TheBasicModeIsNeverCleared) {
  for (const uint32_t version : {kOld, kNew}) {
    EXPECT_EQ(answer(version, FI_RMA | FI_ATOMIC, kBasicMode), kBasicMode);
    EXPECT_EQ(answer(version, FI_MSG, kBasicMode), kBasicMode);
    EXPECT_NE(query(hints_with(0, kBasicMode), version)->caps & FI_RMA, 0);
    EXPECT_EQ(answer(version, FI_RMA, kScalableMode), kRefused);
  }
}

TEST(OldApi, NoModeMeansAnyBeforeVersion15) {
  EXPECT_EQ(answer(kOld, FI_RMA, 0), kBasicMode);
  EXPECT_EQ(query({nullptr, fi_freeinfo}, kOld)->domain_attr->mr_mode, kBasicMode);
  EXPECT_EQ(answer(kOld, FI_MSG, kScalableMode), kScalableMode);
  EXPECT_EQ(answer(kNew, FI_RMA, 0), kRefused);
}

TEST(OldApi, ABasicRegionIsReachedByItsAddressAndTheProvidersKey) {
  const Rank a(hints_with(FI_RMA, kBasicMode), kOld);
  const Rank b(hints_with(FI_RMA, kBasicMode), kOld);
  std::array<char, 8> target{"......."};
  const iovec list{target.data(), target.size()};
  // The last two fields lie beyond such a program's struct, so they hold anything.
  const fi_mr_attr attributes{
      .mr_iov = &list, .iov_count = 1, .access = FI_REMOTE_WRITE, .auth_key_size = 9, .iface = FI_HMEM_CUDA};
  fid_mr* region = nullptr;
  must(fi_mr_regattr(b.domain, &attributes, 0, &region));
  b.insert(a.name);
  const auto address = reinterpret_cast<uintptr_t>(&target[2]);
  must(fi_write(a.ep, "old", 3, nullptr, a.insert(b.name), address, fi_mr_key(region), &target));
  EXPECT_EQ(a.next().err, 0);
  must(fi_close(&region->fid));
  EXPECT_STREQ(target.data(), "..old..");
}

TEST(OldApi, AnErrorEntryIsNotWrittenPastItsEnd) {
  const Rank rank(make_hints(), kOld);
  fi_context context{};
  must(fi_trecv(rank.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 1, 0, &context));
  must(fi_cancel(&rank.ep->fid, &context));
  fi_cq_err_entry entry{.err_data = &context, .err_data_size = 77};
  ASSERT_EQ(fi_cq_readerr(rank.cq, &entry, 0), 1);
  EXPECT_EQ(std::tuple(entry.err, entry.err_data, entry.err_data_size),
            std::tuple(FI_ECANCELED, nullptr, 77U));
}

TEST(OldApi, AnInsertionCanGiveEachAddressItsStatus) {
  const Rank a;
  const Rank b;
  const std::array names{b.name, Name{}, a.name};
  std::array errors{-1, -1, -1};
  std::array<fi_addr_t, 3> indices{};
  testing::internal::CaptureStderr();
  EXPECT_EQ(fi_av_insert(a.av, names.data(), 3, indices.data(), FI_SYNC_ERR, errors.data()), 2);
  EXPECT_EQ(fi_av_insert(a.av, names.data(), 3, indices.data(), FI_SYNC_ERR, nullptr), -FI_EINVAL);
  testing::internal::GetCapturedStderr();
  EXPECT_THAT(errors, testing::ElementsAre(0, FI_EINVAL, 0));
  EXPECT_THAT(indices, testing::ElementsAre(0, FI_ADDR_NOTAVAIL, 1));
}

}  // namespace
}  // namespace sluice::provider_test
