#pragma once

#include "base/bytes.hpp"

// A CRC32C for processors that multiply carry-less on 256 bits but not on 512, such as Zen 3. There ISA-L
// uses only the crc32 instruction, and leaves the multiplier idle. This gives each of the two about half of a
// packet.
namespace sluice::wire::wide {

inline constexpr size_t kLeastSize = 640;
inline constexpr size_t kMostSize = 9216;

bool runs_on_this_processor();
// It runs, and ISA-L has nothing faster.
bool suits_this_processor();

// Takes and returns the register, not its complement. The size must be within the two above.
uint32_t crc32c(Bytes bytes, uint32_t state);

}  // namespace sluice::wire::wide
