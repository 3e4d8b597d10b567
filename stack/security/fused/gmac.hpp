#pragma once

#include "stack/security/gcm.hpp"

// The tag and the CRC of a packet that is not encrypted, in one pass over its bytes. The carry-less
// multiplier hashes them while the crc32 instruction, which has a unit of its own, reads the same bytes. AES
// comes from the library.
namespace sluice::security {

namespace fused {

inline constexpr size_t kPowers = 48;

// The hash key's powers, from the highest down to the first, and room for a vector that is read past that.
using Powers = std::array<std::array<uint64_t, 2>, kPowers + 3>;

struct Sums {
  std::array<uint64_t, 2> ghash;  // as GMAC has it, with the block of lengths
  uint32_t crc;                   // the register, not its complement
};

// They may read 3 bytes past the end. Their time depends only on the size, which is below 64 KiB.
using Kernel = Sums(const Powers& powers, Bytes bytes);
Kernel sum_with_avx2, sum_with_avx512;

bool has_avx512();
// The fastest that this processor runs, or null.
Kernel* best_kernel();

}  // namespace fused

class FusedGmac {
 public:
  struct Verdict {
    bool crc_holds;
    bool tag_holds;
  };

  FusedGmac(const Key& key, fused::Kernel& kernel);

  Key key() const { return aes_.key(); }

  // Both take a whole packet.
  void seal(MutableBytes packet) const;
  Verdict check(Bytes packet) const;

 private:
  fused::Sums tag_and_sum(Bytes packet) const;

  alignas(16) fused::Powers powers_{};
  Aes aes_;
  fused::Kernel* kernel_;
};

}  // namespace sluice::security
