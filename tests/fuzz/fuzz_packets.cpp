// A core takes a script of packets: raw, with a right CRC, as handshakes, and sealed with the link's own key.
#include "tests/fuzz/packet_session.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  sluice::fuzz::PacketSession session(input);
  while (input.remaining_bytes() > 0) session.step();
  return 0;
}
