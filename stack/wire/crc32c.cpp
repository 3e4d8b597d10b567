#include "stack/wire/crc32c.hpp"

#include <isa-l/crc.h>

#include "stack/wire/crc32c_wide.hpp"

namespace sluice::wire {

uint32_t crc32c(Bytes bytes, uint32_t so_far) {
#ifdef __x86_64__
  if (bytes.size() >= wide::kLeastSize && bytes.size() <= wide::kMostSize) {
    static const bool suits = wide::suits_this_processor();
    if (suits) return ~wide::crc32c(bytes, ~so_far);
  }
#endif
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~so_far);
}

}  // namespace sluice::wire
