#pragma once

#include "base/bytes.hpp"

// The CRC32C of a build without ISA-L. These take and return the register, not its complement.
namespace sluice::wire::plain {

// That of SSE 4.2, or of ARMv8's CRC extension.
bool has_instruction();
uint32_t by_instruction(Bytes bytes, uint32_t state);

uint32_t by_table(Bytes bytes, uint32_t state);

}  // namespace sluice::wire::plain
