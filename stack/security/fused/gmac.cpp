#include "stack/security/fused/gmac.hpp"

#include "stack/security/fused/polyval.hpp"
#include "stack/wire/crc32c_wide.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::security {
namespace {

using Words = std::array<uint64_t, 2>;
constexpr size_t kTrailer = wire::kTagSize + wire::kCrcSize;

[[gnu::target("pclmul,ssse3")]] void raise(Words hash_key, fused::Powers& powers) {
  const auto [low, high] = std::bit_cast<Words>(fused::reversed(std::bit_cast<__m128i>(hash_key)));
  const uint64_t overflow = -(high >> 63);
  const auto first = std::bit_cast<__m128i>(
      Words{low << 1 ^ (overflow & 1), (high << 1 | low >> 63) ^ (overflow & fused::kPolynomial)});
  __m128i power = first;
  for (size_t i = fused::kPowers; i-- > 0;) {
    powers[i] = std::bit_cast<Words>(power);
    power = fused::reduce(_mm_clmulepi64_si128(power, first, 0x00),
                          _mm_clmulepi64_si128(power, first, 0x01) ^ _mm_clmulepi64_si128(power, first, 0x10),
                          _mm_clmulepi64_si128(power, first, 0x11));
  }
}

[[gnu::target("sse4.2")]] uint32_t finish_crc(uint32_t crc, Words tag) {
  return ~_mm_crc32_u64(_mm_crc32_u64(crc, tag[0]), tag[1]);
}

}  // namespace

bool fused::has_avx512() {
  return wire::wide::runs_on_this_processor() && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl");
}

fused::Kernel* fused::best_kernel() {
  if (has_avx512()) return sum_with_avx512;
  return wire::wide::runs_on_this_processor() ? sum_with_avx2 : nullptr;
}

FusedGmac::FusedGmac(const Key& key, fused::Kernel& kernel) : aes_(key), kernel_(&kernel) {
  const Words zeros{};
  Words hash_key;
  aes_.encrypt_block(&zeros, &hash_key);
  raise(hash_key, powers_);
}

// Returns the tag in place of the hash.
inline fused::Sums FusedGmac::tag_and_sum(Bytes packet) const {
  // The nonce is the packet's number and four zeros. GCM's counter starts at a big-endian 1.
  const __m128i counter =
      _mm_set_epi64x(int64_t{1} << 56, load<int64_t>(packet.data() + offsetof(wire::Header, number)));
  Words mask;
  aes_.encrypt_block(&counter, &mask);
  fused::Sums sums = kernel_(powers_, packet.first(packet.size() - kTrailer));
  sums.ghash = {sums.ghash[0] ^ mask[0], sums.ghash[1] ^ mask[1]};
  return sums;
}

void FusedGmac::seal(MutableBytes packet) const {
  const auto [tag, crc] = tag_and_sum(packet);
  store(packet.last(kTrailer).data(), tag);
  store(packet.last(wire::kCrcSize).data(), finish_crc(crc, tag));
}

FusedGmac::Verdict FusedGmac::check(Bytes packet) const {
  const auto [right, crc] = tag_and_sum(packet);
  const auto tag = load<Words>(packet.last(kTrailer).data());
  return {finish_crc(crc, tag) == load<uint32_t>(packet.last(wire::kCrcSize).data()),
          ((tag[0] ^ right[0]) | (tag[1] ^ right[1])) == 0};
}

}  // namespace sluice::security
