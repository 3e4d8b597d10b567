#include "stack/wire/crc32c.hpp"

#include <isa-l/crc.h>

namespace sluice::wire {

uint32_t crc32c(Bytes bytes, uint32_t so_far) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~so_far);
}

}  // namespace sluice::wire
