#include <gtest/gtest.h>

#include "mpi_adapter/mpich/tags.hpp"

namespace sluice::mpich {
namespace {

constexpr uint64_t kTagBits = 0x7fffffff;
constexpr uint64_t kFlagsOf5 = uint64_t{24} << 51;  // above 20 bits of context
constexpr uint64_t kFlagsOf3 = uint64_t{14} << 47;  // above 16

TEST(MpichTags, AreReadByThePackingThatTheLibraryDeclared) {
  for (const auto& [flags, answer] :
       {std::pair(kFlagsOf5, uint64_t{1} << 51), {kFlagsOf3, uint64_t{1} << 47}}) {
    const auto read = [reader = tag_reader(flags | kTagBits, true)](uint64_t bits, uint64_t ignore) {
      const MpiTag tag = reader.read(bits, ignore).value_or(MpiTag{});
      return std::tuple(tag.communicator, tag.tag, tag.is_collective, tag.is_answer);
    };
    EXPECT_EQ(read(uint64_t{3 << 4} << 31 | 8, flags), std::tuple(3U, 8, false, false));
    EXPECT_EQ(read(uint64_t{5} << 31 | 14, flags), std::tuple(0U, 14, true, false));
    EXPECT_EQ(read(0, flags | kTagBits), std::tuple(0U, std::nullopt, false, false));
    EXPECT_EQ(read(answer | 7, 0), std::tuple(0U, 7, false, true));
    EXPECT_EQ(read(flags | 7, 0), std::tuple(0U, 7, false, false));
  }
}

TEST(MpichTags, StayRawIfTheDeclarationOrAMaskDoesNotFit) {
  constexpr uint64_t kWithSourceBits = uint64_t{24} << 58 | uint64_t{0x7fffff} << 19;
  for (const uint64_t format :
       {uint64_t{0}, kTagBits, kWithSourceBits, kFlagsOf5 << 1 | kTagBits, UINT64_MAX})
    EXPECT_FALSE(tag_reader(format, true).read(8, 0)) << format;
  EXPECT_FALSE(tag_reader(kFlagsOf5 | kTagBits, true).read(8, kFlagsOf3));
  EXPECT_FALSE(tag_reader(kFlagsOf5 | kTagBits, true).read(uint64_t{2} << 51, 0));
}

}  // namespace
}  // namespace sluice::mpich
