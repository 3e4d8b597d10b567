// The fused pass against OpenSSL's GMAC and ISA-L's CRC.
#include <gtest/gtest.h>

#include <random>

#include "stack/security/packet_key.hpp"
#include "stack/wire/crc32c_wide.hpp"

namespace sluice::security {
namespace {

using Vector = std::vector<std::byte>;

Vector random_bytes(size_t size, unsigned seed) {
  std::mt19937 random(seed);
  Vector bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

void set_flags(MutableBytes packet, uint8_t flags) {
  store(packet.data() + offsetof(wire::Header, flags), flags);
  store(packet.data() + offsetof(wire::Header, sack_size), uint16_t{0});
}

Vector sealed_by_libraries(const OpensslGcm& key, Bytes packet) {
  Vector sealed(packet.begin(), packet.end());
  const SealedParts parts(sealed);
  store(parts.tag, key.seal(parts.nonce, parts.clear, parts.hidden));
  wire::write_crc(sealed);
  return sealed;
}

TEST(PacketKey, SealsAndOpensBothKindsOfPacketWhicheverItWasPreparedFor) {
  const auto key = load<Key>(random_bytes(16, 1).data());
  for (const bool encrypts : {false, true}) {
    for (const uint8_t flags : {uint8_t{0}, wire::Header::kEncrypted}) {
      Vector packet = random_bytes(300, 2);
      set_flags(packet, flags);
      const Vector expected = sealed_by_libraries(OpensslGcm(key), packet);
      const PacketKey prepared(key, encrypts);
      prepared.seal(packet);
      EXPECT_EQ(packet, expected);
      EXPECT_TRUE(prepared.open(packet));
      packet = expected;
      packet[100] ^= std::byte{1};
      EXPECT_FALSE(prepared.is_intact(packet));
      EXPECT_FALSE(prepared.open(packet));
    }
  }
}

#ifdef __x86_64__
TEST(PacketKey, IsIntactOnlyIfBothCrcAndTagHold) {
  if (!fused::best_kernel()) GTEST_SKIP() << "this processor lacks AVX2 or VPCLMULQDQ";
  const PacketKey key(Key{}, false);
  Vector packet(100);
  key.seal(packet);
  EXPECT_TRUE(key.is_intact(packet));
  packet.back() ^= std::byte{1};
  EXPECT_FALSE(key.is_intact(packet));
  packet[50] ^= std::byte{1};
  wire::write_crc(packet);
  EXPECT_FALSE(key.is_intact(packet));
}

class FusedKernel : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (!(GetParam() == 512 ? fused::has_avx512() : wire::wide::runs_on_this_processor()))
      GTEST_SKIP() << "this processor cannot multiply carry-less on " << GetParam() << " bits";
  }
  static FusedGmac prepare(const Key& key) {
    return {key, GetParam() == 512 ? fused::sum_with_avx512 : fused::sum_with_avx2};
  }

  // The packet ends where its memory does, so that a sanitizer sees a read past it.
  static void expect_right(const FusedGmac& ours, const OpensslGcm& reference, Bytes content, size_t offset) {
    Vector memory(offset + content.size());
    const MutableBytes packet = MutableBytes(memory).subspan(offset);
    copy_bytes(packet.data(), content);
    set_flags(packet, 0);
    const Vector expected = sealed_by_libraries(reference, packet);
    ours.seal(packet);
    ASSERT_EQ(std::memcmp(packet.data(), expected.data(), packet.size()), 0)
        << packet.size() << " at " << offset;
    const auto [crc_holds, tag_holds] = ours.check(packet);
    ASSERT_TRUE(crc_holds && tag_holds) << packet.size() << " at " << offset;
  }
};
INSTANTIATE_TEST_SUITE_P(Bits, FusedKernel, testing::Values(256, 512), testing::PrintToStringParamName());

TEST_P(FusedKernel, AgreesWithTheLibrariesAtEveryLengthAndAlignment) {
  const Vector bytes = random_bytes(wire::kMaxPacket + 64, 3);
  const auto key = load<Key>(bytes.data());
  const FusedGmac ours = prepare(key);
  const OpensslGcm reference(key);
  for (size_t size = wire::kOverhead; size <= wire::kMaxPacket; size++) {
    for (size_t offset = 0; offset < 64; offset++)
      ASSERT_NO_FATAL_FAILURE(expect_right(ours, reference, Bytes(bytes).subspan(offset, size), offset));
  }
}

// A damaged header may claim any length.
TEST_P(FusedKernel, AgreesWithTheLibrariesForManyKeysAndUpToTheLargestLength) {
  const Vector bytes = random_bytes(UINT16_MAX, 4);
  for (size_t i = 0; i < 256; i++) {
    const auto key = load<Key>(&bytes[16 * i]);
    ASSERT_NO_FATAL_FAILURE(expect_right(prepare(key), OpensslGcm(key), Bytes(bytes).subspan(251 * i), 0));
  }
}

TEST_P(FusedKernel, RefusesAPacketWithAnyBitChanged) {
  const FusedGmac key = prepare(Key{std::byte{5}});
  Vector packet = random_bytes(wire::kEthernetPacket, 5);
  key.seal(packet);
  for (size_t bit = 0; bit < 8 * packet.size(); bit++) {
    packet[bit / 8] ^= std::byte{1} << bit % 8;
    const auto [crc_holds, tag_holds] = key.check(packet);
    ASSERT_FALSE(crc_holds) << bit;
    ASSERT_EQ(tag_holds, bit / 8 >= packet.size() - wire::kCrcSize) << bit;
    packet[bit / 8] ^= std::byte{1} << bit % 8;
  }
}
#endif

}  // namespace
}  // namespace sluice::security
