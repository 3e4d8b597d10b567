#define SLUICE_VECTOR_TARGET [[gnu::target("avx512f,avx512bw,avx512vl,vpclmulqdq,pclmul")]]
#include "stack/security/fused/kernel.hpp"

namespace sluice::security::fused {
namespace {

// GCC 12 warns of its own forms without a mask.
constexpr __mmask16 kAll = 0xffff;

struct Avx512 {
  using Vector = __m512i;

  SLUICE_VECTOR_TARGET static Vector load(const std::byte* from) { return _mm512_loadu_si512(from); }
  SLUICE_VECTOR_TARGET static Vector load_first(const std::byte* from, size_t size) {
    return _mm512_maskz_loadu_epi8(~uint64_t{0} >> (sizeof(Vector) - size), from);
  }
  SLUICE_VECTOR_TARGET static Vector reverse_blocks(Vector bytes) {
    return _mm512_shuffle_epi8(bytes, _mm512_set4_epi32(0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f));
  }
  SLUICE_VECTOR_TARGET static Vector swap_words(Vector blocks) {
    return _mm512_maskz_shuffle_epi32(kAll, blocks, _MM_PERM_BADC);
  }
  template <int Words>
  SLUICE_VECTOR_TARGET static Vector multiply(Vector left, Vector right) {
    return _mm512_clmulepi64_epi128(left, right, Words);
  }
  SLUICE_VECTOR_TARGET static __m128i fold(Vector blocks) {
    const __m256i half = _mm512_maskz_extracti64x4_epi64(kAll >> 8, blocks, 0) ^
                         _mm512_maskz_extracti64x4_epi64(kAll >> 8, blocks, 1);
    return _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
  }
};

[[gnu::flatten]] SLUICE_VECTOR_TARGET Sums sum(const Powers& powers, Bytes bytes) {
  return Pass<Avx512>(powers, bytes).run();
}

}  // namespace

Sums sum_with_avx512(const Powers& powers, Bytes bytes) { return sum(powers, bytes); }

}  // namespace sluice::security::fused
