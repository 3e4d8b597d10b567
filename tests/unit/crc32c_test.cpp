#include "stack/wire/crc32c.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "stack/wire/crc32c_plain.hpp"
#include "stack/wire/crc32c_wide.hpp"

namespace sluice::wire {
namespace {

// The definition: the register after one more byte, by long division.
uint32_t divide(uint32_t remainder, std::byte next) {
  remainder ^= std::to_integer<uint32_t>(next);
  for (int bit = 0; bit < 8; bit++) remainder = remainder >> 1 ^ (remainder & 1) * 0x82f63b78;
  return remainder;
}

std::vector<std::byte> random_bytes(size_t size, std::mt19937& random) {
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

// RFC 3720, B.4, and the usual check string.
TEST(Crc32c, GivesThePublishedValues) {
  std::array<uint8_t, 32> bytes{};
  EXPECT_EQ(crc32c(bytes_of(bytes)), 0x8a9136aa);
  bytes.fill(0xff);
  EXPECT_EQ(crc32c(bytes_of(bytes)), 0x62a8ab43);
  std::iota(bytes.begin(), bytes.end(), 0);
  EXPECT_EQ(crc32c(bytes_of(bytes)), 0x46dd794e);
  const Bytes check = std::as_bytes(std::span(std::string_view("123456789")));
  EXPECT_EQ(crc32c(check), 0xe3069283);
  EXPECT_EQ(crc32c(check.subspan(4), crc32c(check.first(4))), 0xe3069283);
}

// The sizes pass both ends of the wide kernel's range.
TEST(Crc32c, AgreesWithItsDefinitionAtEverySize) {
  std::mt19937 random(1);
  const std::vector<std::byte> bytes = random_bytes(wide::kMostSize + 1000, random);
  const Bytes rest = Bytes(bytes).subspan(3);
  const uint32_t so_far = crc32c(Bytes(bytes).first(3));
  uint32_t remainder = ~so_far;
  for (size_t size = 0; size < rest.size(); size++) {
    ASSERT_EQ(crc32c(rest.first(size), so_far), ~remainder) << size;
    remainder = divide(remainder, rest[size]);
  }
}

TEST(Crc32c, ThePlainKernelsAgreeWithTheDefinition) {
  std::mt19937 random(1);
  const std::vector<std::byte> bytes = random_bytes(300, random);
  uint32_t remainder = 7;
  for (size_t size = 0; size + 1 < bytes.size(); remainder = divide(remainder, bytes[++size])) {
    const Bytes unaligned = Bytes(bytes).subspan(1, size);
    ASSERT_EQ(plain::by_table(unaligned, 7), remainder) << size;
    ASSERT_TRUE(!plain::has_instruction() || plain::by_instruction(unaligned, 7) == remainder) << size;
  }
}

#ifdef __x86_64__
// Called directly, so it is tested also where crc32c() prefers ISA-L.
TEST(Crc32c, TheWideKernelAgreesWithTheDefinitionAtEverySizeAndAlignment) {
  if (!wide::runs_on_this_processor()) GTEST_SKIP() << "this processor lacks AVX2 or VPCLMULQDQ";
  constexpr size_t kVectorSize = 32;
  std::mt19937 random(1);
  const std::vector<std::byte> bytes = random_bytes(kVectorSize + wide::kMostSize, random);
  for (size_t offset = 0; offset < kVectorSize; offset++) {
    const Bytes rest = Bytes(bytes).subspan(offset);
    const auto first = static_cast<uint32_t>(random());
    uint32_t remainder = first;
    for (size_t size = 1; size <= wide::kMostSize; size++) {
      remainder = divide(remainder, rest[size - 1]);
      if (size < wide::kLeastSize) continue;
      ASSERT_EQ(wide::crc32c(rest.first(size), first), remainder) << size << " bytes at " << offset;
    }
  }
}
#endif

}  // namespace
}  // namespace sluice::wire
