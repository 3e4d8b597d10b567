#include "stack/wire/crc32c_wide.hpp"

#include <immintrin.h>

#include <array>

#include "stack/wire/crc32c_math.hpp"

#define SLUICE_WIDE [[gnu::target("sse4.2,pclmul,avx2,vpclmulqdq")]]

// The bytes are cut into a short head, three strips for the crc32 instruction, which has that many in flight,
// and a tail for the multiplier. Each step takes some of every strip and of the tail.
namespace sluice::wire::wide {
namespace {

constexpr size_t kStrips = 3;
constexpr size_t kStripStep = 24;
constexpr size_t kTailStep = 64;
constexpr size_t kStep = kStrips * kStripStep + kTailStep;

// By the number of steps, from 1: for the head and for each strip.
constexpr auto kFactors = [] {
  std::array<std::array<uint32_t, kStrips + 1>, kMostSize / kStep> table{};
  for (size_t part = 0; part <= kStrips; part++) {
    const size_t behind = (kStrips - part) * kStripStep + kTailStep;
    table[0][part] = factor_past(behind);
    for (size_t row = 1; row < table.size(); row++)
      table[row][part] = times_x(table[row - 1][part], 8 * behind);
  }
  return table;
}();

// Moves each half of `value` that far on, and adds what lies there.
template <size_t Distance>
SLUICE_WIDE __m256i fold(__m256i value, __m256i there) {
  constexpr int64_t kFirst = factor_past(Distance + 8);
  constexpr int64_t kSecond = factor_past(Distance);
  const __m256i factors = _mm256_setr_epi64x(kFirst, kSecond, kFirst, kSecond);
  return _mm256_clmulepi64_epi128(value, factors, 0x00) ^ there ^
         _mm256_clmulepi64_epi128(value, factors, 0x11);
}

SLUICE_WIDE __m256i load_vector(const std::byte* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}

}  // namespace

bool runs_on_this_processor() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
}

bool suits_this_processor() { return runs_on_this_processor() && !__builtin_cpu_supports("avx512f"); }

SLUICE_WIDE uint32_t crc32c(Bytes bytes, uint32_t state) {
  const size_t steps = bytes.size() / kStep;
  const Bytes head = bytes.first(bytes.size() % kStep);
  const size_t strip_size = steps * kStripStep;
  const std::byte* strip = head.data() + head.size();
  const std::byte* tail = strip + kStrips * strip_size;

  const uint64_t head_crc = serial_crc(head, state);
  std::array<uint64_t, kStrips> crcs{};
  __m256i low = _mm256_setzero_si256();
  __m256i high = low;
  for (size_t step = 0; step < steps; step++, strip += kStripStep, tail += kTailStep) {
    low = fold<kTailStep>(low, load_vector(tail));
    high = fold<kTailStep>(high, load_vector(tail + sizeof low));
#pragma GCC unroll 9
    for (size_t i = 0; i < kStrips * kStripStep / 8; i++) {
      uint64_t& crc = crcs[i % kStrips];
      crc = _mm_crc32_u64(crc, load<uint64_t>(strip + i % kStrips * strip_size + i / kStrips * 8));
    }
  }

  const auto& factors = kFactors[steps - 1];
  const uint64_t rest = moved(head_crc, factors[0]) ^ moved(crcs[0], factors[1]) ^
                        moved(crcs[1], factors[2]) ^ moved(crcs[2], factors[3]);
  const __m256i both = fold<sizeof low>(low, high);
  const __m256i last = fold<sizeof low / 2>(both, _mm256_permute2x128_si256(both, both, 1));
  return _mm_crc32_u64(_mm_crc32_u64(0, last[0]), last[1] ^ rest);
}

}  // namespace sluice::wire::wide
