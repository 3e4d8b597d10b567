#pragma once

#include "base/counters.hpp"
#include "base/packet_buffer.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::core {

// Calls on_packet(bytes) for each packet of a datagram, as GRO may have merged several. The first that fails
// wire::check_packet() is counted, and ends it.
template <class OnPacket>
void for_each_packet(const PacketBuffer& datagram, Counters& counters, OnPacket on_packet) {
  counters.rx_bytes += datagram.size;
  MutableBytes rest = datagram.bytes();
  do {
    counters.rx_frames++;
    const wire::Verdict verdict = wire::check_packet(rest);
    if (verdict != wire::Verdict::kOk) [[unlikely]] {
      (verdict == wire::Verdict::kBadCrc    ? counters.drop_crc
       : verdict == wire::Verdict::kForeign ? counters.drop_foreign
                                            : counters.drop_malformed)++;
      return;
    }
    const size_t length = wire::PacketView(rest).bytes().size();
    on_packet(rest.first(length));
    rest = rest.subspan(length);
  } while (!rest.empty());
}

}  // namespace sluice::core
