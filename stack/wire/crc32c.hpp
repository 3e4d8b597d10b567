#pragma once

#include "base/bytes.hpp"

namespace sluice::wire {

// RFC 3720, B.4. To go on from earlier bytes, pass their CRC as `so_far`.
uint32_t crc32c(Bytes bytes, uint32_t so_far = 0);

}  // namespace sluice::wire
