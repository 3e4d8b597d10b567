#pragma once

#include <optional>
#include <vector>

#include "stack/wire/packet.hpp"

namespace sluice::transport {

using Packet = std::vector<std::byte>;

inline constexpr uint64_t kMiB = 1 << 20;

// `marked` is a selective ack of one word: its first number, and its bits.
inline Packet packet_of(wire::Header header, size_t payload = 0,
                        std::optional<std::array<uint64_t, 2>> marked = {}) {
  header.sack_size = marked ? sizeof *marked : 0;
  header.length = wire::kOverhead + header.sack_size + payload;
  Packet packet(header.length);
  store(packet.data(), header);
  if (marked) store(&packet[wire::kHeaderSize], *marked);
  return packet;
}

}  // namespace sluice::transport
