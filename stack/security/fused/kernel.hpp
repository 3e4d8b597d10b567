#pragma once

#include "stack/security/fused/gmac.hpp"
#include "stack/security/fused/polyval.hpp"
#include "stack/wire/crc32c_math.hpp"

// The one loop behind both kernels. Each gives Pass a class with the operations of its vectors, and first
// defines SLUICE_VECTOR_TARGET if those need more than AVX2.
//
// A step hashes the next 192 bytes. The CRC takes a third of that from each of three strips, since the crc32
// instruction has three in flight, and the strips' sums are joined at the end.
#ifndef SLUICE_VECTOR_TARGET
#define SLUICE_VECTOR_TARGET [[gnu::target("avx2,vpclmulqdq,pclmul")]]
#endif

namespace sluice::security::fused {

inline constexpr size_t kBlock = 16;
inline constexpr size_t kStrips = 3;
inline constexpr size_t kStripStep = 64;
inline constexpr size_t kStep = kStrips * kStripStep;

// By the number of strip steps that follow a part.
inline constexpr auto kCrcFactors = [] {
  std::array<uint32_t, 65536 / kStripStep> factors{0, wire::factor_past(kStripStep)};
  const uint32_t one_step = wire::times_x(wire::kCrcOne, 8 * kStripStep);
  for (size_t i = 2; i < factors.size(); i++) factors[i] = wire::times(factors[i - 1], one_step);
  return factors;
}();

// A sum of products of blocks and powers, not yet reduced. Each takes three multiplications, after Karatsuba.
template <class Width>
struct Products {
  using Vector = typename Width::Vector;

  SLUICE_VECTOR_TARGET void add(Vector blocks, const std::byte* powers) {
    Vector factors = Width::load(powers);
    asm("" : "+v"(factors));  // else each use loads it again
    low ^= Width::template multiply<0x00>(blocks, factors);
    high ^= Width::template multiply<0x11>(blocks, factors);
    middle ^= Width::template multiply<0x00>(blocks ^ Width::swap_words(blocks),
                                             factors ^ Width::load(powers + kBlock / 2));
  }

  SLUICE_VECTOR_TARGET void add_one(__m128i block, const std::byte* power) {
    const __m128i factor = _mm_loadu_si128(reinterpret_cast<const __m128i*>(power));
    const __m128i lows = _mm_clmulepi64_si128(block, factor, 0x00);
    const __m128i highs = _mm_clmulepi64_si128(block, factor, 0x11);
    const __m128i crossed =
        _mm_clmulepi64_si128(block, factor, 0x01) ^ _mm_clmulepi64_si128(block, factor, 0x10);
    one_low ^= lows;
    one_middle ^= crossed;
    one_high ^= highs;
  }

  SLUICE_VECTOR_TARGET __m128i reduced() const {
    return reduce(Width::fold(low) ^ one_low, Width::fold(middle ^ low ^ high) ^ one_middle,
                  Width::fold(high) ^ one_high);
  }

  Vector low{}, middle{}, high{};
  __m128i one_low{}, one_middle{}, one_high{};
};

template <class Width>
class Pass {
 public:
  SLUICE_VECTOR_TARGET Pass(const Powers& powers, Bytes bytes)
      : first_power_(reinterpret_cast<const std::byte*>(&powers[kPowers - 1])),
        size_(bytes.size()),
        steps_(size_ / kStep),
        next_(bytes.data()),
        strips_{next_ + size_ - 3 * steps_ * kStripStep, next_ + size_ - 2 * steps_ * kStripStep,
                next_ + size_ - steps_ * kStripStep},
        head_crc_(wire::serial_crc(bytes.first(size_ % kStep), ~0U)) {}

  // The powers reach only so far, so a long packet is hashed in parts, each of which carries in the one
  // before.
  SLUICE_VECTOR_TARGET Sums run() {
    constexpr size_t kStepBlocks = kStep / kBlock;
    size_t blocks = (size_ + kBlock - 1) / kBlock + 1;
    size_t steps = steps_;
    __m128i hash{};
    while (blocks > kPowers) {
      const size_t part = std::min(steps, kPowers / kStepBlocks);
      hash = take_steps(hash, part, part * kStepBlocks).reduced();
      steps -= part;
      blocks -= part * kStepBlocks;
    }
    Products<Width> products = take_steps(hash, steps, blocks);
    for (size_t left = size_ % kStep; left > 0; left -= std::min(left, kWidth))
      take_vector(products, Width::load_first(next_, std::min(left, kWidth)));
    products.add_one(_mm_set_epi64x(8 * static_cast<int64_t>(size_), 0), first_power_);
    return {std::bit_cast<std::array<uint64_t, 2>>(reversed(products.reduced())), crc()};
  }

 private:
  static constexpr size_t kWidth = sizeof(typename Width::Vector);
  static constexpr size_t kStepVectors = kStep / kWidth;
  static constexpr size_t kVectorWords = kWidth / 8;

  // Starts a part of so many blocks.
  [[gnu::always_inline]] SLUICE_VECTOR_TARGET Products<Width> take_steps(__m128i carried, size_t steps,
                                                                         size_t blocks) {
    Products<Width> products;
    power_ = first_power_ - (blocks - 1) * kBlock;
    if (steps_ > 0) products.add_one(carried, power_);
    for (; steps > 0; steps--) {
      // Else the compiler keeps an address for each word, and runs out of registers.
      asm("" : "+r"(strips_[0]), "+r"(strips_[1]), "+r"(strips_[2]));
#pragma GCC unroll 6
      for (size_t vector = 0; vector < kStepVectors; vector++) {
        take_vector(products, Width::load(next_));
#pragma GCC unroll 8
        for (size_t i = 0; i < kVectorWords; i++) {
          const size_t word = vector * kVectorWords + i;
          uint64_t& crc = crcs_[word % kStrips];
          crc = _mm_crc32_u64(crc, load<uint64_t>(strips_[word % kStrips] + word / kStrips * 8));
        }
      }
      strips_ = {strips_[0] + kStripStep, strips_[1] + kStripStep, strips_[2] + kStripStep};
    }
    return products;
  }

  [[gnu::always_inline]] SLUICE_VECTOR_TARGET void take_vector(Products<Width>& products,
                                                               typename Width::Vector bytes) {
    products.add(Width::reverse_blocks(bytes), power_);
    next_ += kWidth;
    power_ += kWidth;
  }

  SLUICE_VECTOR_TARGET uint32_t crc() const {
    if (steps_ == 0) return head_crc_;
    return crcs_[2] ^ _mm_crc32_u64(0, wire::moved(head_crc_, kCrcFactors[3 * steps_]) ^
                                           wire::moved(crcs_[0], kCrcFactors[2 * steps_]) ^
                                           wire::moved(crcs_[1], kCrcFactors[steps_]));
  }

  const std::byte* first_power_;
  size_t size_;
  size_t steps_;
  const std::byte* next_;
  const std::byte* power_ = nullptr;
  std::array<const std::byte*, kStrips> strips_;  // the next bytes of each
  uint64_t head_crc_;                             // of the bytes before the strips
  std::array<uint64_t, kStrips> crcs_{};
};

}  // namespace sluice::security::fused
