#include "stack/security/fused/kernel.hpp"

namespace sluice::security::fused {
namespace {

struct Avx2 {
  using Vector = __m256i;

  SLUICE_VECTOR_TARGET static Vector load(const std::byte* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  // AVX2 masks a load only by words of 4 bytes.
  SLUICE_VECTOR_TARGET static Vector load_first(const std::byte* from, size_t size) {
    const Vector places =
        _mm256_setr_epi64x(0x0706050403020100, 0x0f0e0d0c0b0a0908, 0x1716151413121110, 0x1f1e1d1c1b1a1918);
    const Vector wanted = _mm256_cmpgt_epi8(_mm256_set1_epi8(static_cast<char>(size)), places);
    return _mm256_maskload_epi32(reinterpret_cast<const int*>(from), _mm256_slli_epi32(wanted, 24)) & wanted;
  }
  SLUICE_VECTOR_TARGET static Vector reverse_blocks(Vector bytes) {
    return _mm256_shuffle_epi8(bytes, _mm256_setr_epi64x(0x08090a0b0c0d0e0f, 0x0001020304050607,
                                                         0x08090a0b0c0d0e0f, 0x0001020304050607));
  }
  SLUICE_VECTOR_TARGET static Vector swap_words(Vector blocks) { return _mm256_shuffle_epi32(blocks, 0x4e); }
  template <int Words>
  SLUICE_VECTOR_TARGET static Vector multiply(Vector left, Vector right) {
    return _mm256_clmulepi64_epi128(left, right, Words);
  }
  SLUICE_VECTOR_TARGET static __m128i fold(Vector blocks) {
    return _mm256_castsi256_si128(blocks) ^ _mm256_extracti128_si256(blocks, 1);
  }
};

[[gnu::flatten]] SLUICE_VECTOR_TARGET Sums sum(const Powers& powers, Bytes bytes) {
  return Pass<Avx2>(powers, bytes).run();
}

}  // namespace

Sums sum_with_avx2(const Powers& powers, Bytes bytes) { return sum(powers, bytes); }

}  // namespace sluice::security::fused
