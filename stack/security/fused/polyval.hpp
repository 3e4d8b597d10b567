#pragma once

#include <immintrin.h>

// GHASH is POLYVAL on blocks whose bytes are reversed, with the key multiplied by x (RFC 8452, appendix A).
// POLYVAL's field needs no reversal of bits.
namespace sluice::security::fused {

// The terms x^121, x^126 and x^127 of the field's polynomial, as they lie in a block's high word.
inline constexpr auto kPolynomial = static_cast<long long>(0xc200000000000000);

[[gnu::target("ssse3")]] inline __m128i reversed(__m128i block) {
  return _mm_shuffle_epi8(block, _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}

// Divides low + middle * x^64 + high * x^128 by x^128, one word at a time, as Montgomery does.
[[gnu::target("pclmul")]] inline __m128i reduce(__m128i low, __m128i middle, __m128i high) {
  const __m128i polynomial = _mm_cvtsi64_si128(kPolynomial);
  constexpr int kSwapWords = 0x4e;
  middle ^= _mm_clmulepi64_si128(low, polynomial, 0) ^ _mm_shuffle_epi32(low, kSwapWords);
  return high ^ _mm_clmulepi64_si128(middle, polynomial, 0) ^ _mm_shuffle_epi32(middle, kSwapWords);
}

}  // namespace sluice::security::fused
