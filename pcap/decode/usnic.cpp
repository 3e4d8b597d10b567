#include "pcap/decode/usnic.hpp"

#include <array>

namespace sluice::pcap {
namespace {

constexpr std::array<UsnicLayout, 2> kLayouts = {{{"2.0-4.1", 24, 25, 26, 32, 32, 48},  //
                                                  {"5.0", 14, 15, 24, 25, 28, 40}}};
constexpr uint32_t kMaxLikelyRank = 1 << 20;

size_t payload_length(const UsnicFrame& frame) {
  return load<uint16_t>(&frame.bytes[UsnicFrame::kPayloadLength]);
}

bool length_fits(const UsnicFrame& frame, size_t length) {
  const bool is_chunk = frame.type() == UsnicFrame::kChunk;
  return length ==
         (is_chunk ? frame.layout->chunk_header_size : frame.layout->header_size) + payload_length(frame);
}

bool type_fits(const UsnicFrame& frame) {
  if (load<uint8_t>(&frame.bytes[frame.layout->ack_present]) > 1) return false;
  if (frame.type() == UsnicFrame::kAck) return payload_length(frame) == 0;
  return frame.type() == UsnicFrame::kFragment || frame.type() == UsnicFrame::kChunk;
}

bool has_likely_sender(Bytes payload) {
  return load<uint32_t>(&payload[UsnicFrame::kRank]) < kMaxLikelyRank &&
         load<uint32_t>(&payload[UsnicFrame::kJob]) != 0;
}

}  // namespace

std::optional<UsnicFrame> decode_usnic(Bytes payload, size_t length, bool known) {
  std::optional<UsnicFrame> best;
  for (const UsnicLayout& layout : kLayouts) {
    if (payload.size() < layout.header_size || !(known || has_likely_sender(payload))) continue;
    UsnicFrame frame{&layout, payload};
    const bool fits = length_fits(frame, length);
    frame.well_formed = fits && type_fits(frame);
    if (frame.well_formed) return frame;
    if (fits || (known && !best)) best = frame;
  }
  return best || !known ? best : UsnicFrame{};
}

}  // namespace sluice::pcap
