#include "stack/wire/crc32c.hpp"

#ifdef SLUICE_HAS_ISAL
#include <isa-l/crc.h>
#endif

#include "stack/wire/crc32c_plain.hpp"
#include "stack/wire/crc32c_wide.hpp"

namespace sluice::wire {

uint32_t crc32c(Bytes bytes, uint32_t so_far) {
#ifdef __x86_64__
  if (bytes.size() >= wide::kLeastSize && bytes.size() <= wide::kMostSize) {
#ifdef SLUICE_HAS_ISAL
    static const bool suits = wide::suits_this_processor();
#else
    static const bool suits = wide::runs_on_this_processor();
#endif
    if (suits) return ~wide::crc32c(bytes, ~so_far);
  }
#endif
#ifdef SLUICE_HAS_ISAL
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~so_far);
#else
  static const bool has_instruction = plain::has_instruction();
  return ~(has_instruction ? plain::by_instruction(bytes, ~so_far) : plain::by_table(bytes, ~so_far));
#endif
}

}  // namespace sluice::wire
