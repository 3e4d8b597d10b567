#pragma once

#include "base/counters.hpp"
#include "base/packet.hpp"
#include "stack/wire/frame.hpp"

namespace sluice::core {

// Calls on_frame(bytes) for each frame of a datagram, as GRO may have merged several. The first that fails
// wire::check_frame() is counted, and ends it.
template <class OnFrame>
void for_each_frame(const Packet& datagram, Counters& counters, OnFrame on_frame) {
  counters.rx_bytes += datagram.size;
  MutableBytes rest = datagram.bytes();
  do {
    counters.rx_frames++;
    const wire::Verdict verdict = wire::check_frame(rest);
    if (verdict != wire::Verdict::kOk) [[unlikely]] {
      (verdict == wire::Verdict::kBadCrc    ? counters.drop_crc
       : verdict == wire::Verdict::kForeign ? counters.drop_foreign
                                            : counters.drop_malformed)++;
      return;
    }
    const size_t length = wire::FrameView(rest).bytes().size();
    on_frame(rest.first(length));
    rest = rest.subspan(length);
  } while (!rest.empty());
}

}  // namespace sluice::core
