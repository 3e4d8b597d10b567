#include "stack/wire/crc32c_plain.hpp"

#include <array>

#ifdef __x86_64__
#include "stack/wire/crc32c_math.hpp"
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace sluice::wire::plain {

uint32_t by_table(Bytes bytes, uint32_t state) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); byte++) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * 0x82f63b78;
    }
    return table;
  }();
  for (const std::byte byte : bytes)
    state = state >> 8 ^ kTable[(state ^ std::to_integer<uint32_t>(byte)) & 0xff];
  return state;
}

#ifdef __x86_64__
bool has_instruction() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("sse4.2");
}

uint32_t by_instruction(Bytes bytes, uint32_t state) {
  return static_cast<uint32_t>(serial_crc(bytes, state));
}
#elif defined(__aarch64__)
bool has_instruction() { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }

// GCC and Clang name the extension differently in an attribute, but alike to the assembler.
uint32_t by_instruction(Bytes bytes, uint32_t state) {
  for (; bytes.size() >= 8; bytes = bytes.subspan(8))
    asm(".arch_extension crc\n crc32cx %w0, %w0, %x1" : "+r"(state) : "r"(load<uint64_t>(bytes.data())));
  for (const std::byte byte : bytes)
    asm(".arch_extension crc\n crc32cb %w0, %w0, %w1" : "+r"(state) : "r"(std::to_integer<uint32_t>(byte)));
  return state;
}
#else
bool has_instruction() { return false; }
uint32_t by_instruction(Bytes bytes, uint32_t state) { return by_table(bytes, state); }
#endif

}  // namespace sluice::wire::plain
