#pragma once

#include <cstdint>

#include "base/bytes.hpp"

namespace sluice::net {

// Fields in network byte order. The caller has checked the bounds.
inline uint16_t load_be16(const std::byte* from) { return __builtin_bswap16(load<uint16_t>(from)); }
inline uint32_t load_be32(const std::byte* from) { return __builtin_bswap32(load<uint32_t>(from)); }
inline void store_be16(std::byte* to, uint16_t value) { store(to, __builtin_bswap16(value)); }
inline void store_be32(std::byte* to, uint32_t value) { store(to, __builtin_bswap32(value)); }

// The Internet checksum (RFC 1071).
class Checksum {
 public:
  // A field of 16 or 32 bits, in host byte order.
  Checksum& add(uint32_t field) {
    sum_ += field;
    return *this;
  }

  // Only the last piece may have an odd length.
  Checksum& add(Bytes bytes) {
    size_t i = 0;
    // The sum is the same in either byte order (2.B), so whole blocks need only one swap, and vectorise.
    Checksum swapped;
    for (; i + 64 <= bytes.size(); i += 64) {
      for (size_t j = 0; j < 64; j += 4) swapped.sum_ += load<uint32_t>(&bytes[i + j]);
    }
    if (i > 0) sum_ += __builtin_bswap16(static_cast<uint16_t>(~swapped.value()));
    for (; i + 4 <= bytes.size(); i += 4) sum_ += load_be32(&bytes[i]);
    for (; i < bytes.size(); ++i) sum_ += std::to_integer<uint32_t>(bytes[i]) << (i % 2 == 0 ? 8 : 0);
    return *this;
  }

  // 0 if what was added holds its own right checksum.
  uint16_t value() const {
    uint64_t sum = (sum_ & 0xffffffff) + (sum_ >> 32);
    for (int fold = 0; fold < 3; ++fold) sum = (sum & 0xffff) + (sum >> 16);
    return static_cast<uint16_t>(~sum);
  }

 private:
  uint64_t sum_ = 0;
};

// What the checksum of a payload of that IPv6 header starts with (RFC 8200, 8.1).
inline Checksum ipv6_pseudo_header(const std::byte* ip, uint8_t protocol, size_t length) {
  return Checksum().add(Bytes(ip + 8, 32)).add(static_cast<uint32_t>(length)).add(protocol);
}

}  // namespace sluice::net
