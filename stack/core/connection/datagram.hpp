#pragma once

#include "base/counters.hpp"
#include "base/packet_buffer.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::core {

// Calls on_packet(bytes, is_intact) for each packet of a datagram, as GRO may have merged several. The first
// that fails wire::check_packet() is counted, and ends it. That check is spared a packet for which
// check_in_one_pass(view) finds that both CRC and tag hold.
template <class Check, class OnPacket>
void for_each_packet(const PacketBuffer& datagram, Counters& counters, Check check_in_one_pass,
                     OnPacket on_packet) {
  counters.rx_bytes += datagram.size;
  MutableBytes rest = datagram.bytes();
  do {
    counters.rx_frames++;
    const bool is_intact =
        wire::check_preamble(rest) == wire::Verdict::kOk && check_in_one_pass(wire::PacketView(rest));
    const wire::Verdict verdict = is_intact ? wire::Verdict::kOk : wire::check_packet(rest);
    if (verdict != wire::Verdict::kOk) [[unlikely]] {
      (verdict == wire::Verdict::kBadCrc    ? counters.drop_crc
       : verdict == wire::Verdict::kForeign ? counters.drop_foreign
                                            : counters.drop_malformed)++;
      return;
    }
    const size_t length = wire::PacketView(rest).bytes().size();
    on_packet(rest.first(length), is_intact);
    rest = rest.subspan(length);
  } while (!rest.empty());
}

}  // namespace sluice::core
