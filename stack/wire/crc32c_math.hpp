#pragma once

#include <immintrin.h>

#include "base/bytes.hpp"

// For kernels that cut a packet into parts. A part's CRC is moved past the bytes behind it, by multiplying it
// with a power of x, and all are then added. Polynomials have x^0 in their highest bit.
namespace sluice::wire {

inline constexpr uint32_t kCrcOne = 0x80000000;

constexpr uint32_t times_x(uint32_t value, size_t power) {
  constexpr uint32_t kPolynomial = 0x82f63b78;
  while (power-- > 0) value = value >> 1 ^ ((value & 1) != 0 ? kPolynomial : 0);
  return value;
}

constexpr uint32_t times(uint32_t value, uint32_t factor) {
  uint32_t product = 0;
  for (; factor != 0; factor <<= 1, value = times_x(value, 1)) product ^= (factor & kCrcOne) != 0 ? value : 0;
  return product;
}

// The product comes out one place off, and the crc32 instruction that reduces it adds 32 more.
constexpr uint32_t factor_past(size_t bytes) { return times_x(kCrcOne, 8 * bytes - 33); }

// Not yet reduced.
[[gnu::target("pclmul")]] inline uint64_t moved(uint64_t crc, uint32_t factor) {
  return _mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<int64_t>(crc)), _mm_cvtsi64_si128(factor), 0)[0];
}

[[gnu::target("sse4.2")]] inline uint64_t serial_crc(Bytes bytes, uint64_t crc) {
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) crc = _mm_crc32_u64(crc, load<uint64_t>(bytes.data()));
  if (bytes.size() >= 4) {
    crc = _mm_crc32_u32(crc, load<uint32_t>(bytes.data()));
    bytes = bytes.subspan(4);
  }
  for (const std::byte byte : bytes) crc = _mm_crc32_u8(crc, std::to_integer<uint8_t>(byte));
  return crc;
}

}  // namespace sluice::wire
