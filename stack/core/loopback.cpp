#include "stack/core/loopback.hpp"

namespace sluice::core {
namespace {

constexpr size_t kPieceSize = 32 * 1024;
constexpr int kPiecesPerPump = 8;

}  // namespace

void Loopback::pump() {
  piece_.resize(kPieceSize);
  for (int i = 0; i < kPiecesPerPump && has_work(); i++) {
    move(wire::Lane::kOrdered, {channel_.outbox.begin(), channel_.outbox.end()});
    move(wire::Lane::kBulk, channel_.bulk_out);
  }
}

// Through a copy, since taking a record may append to the very lane that it came from.
void Loopback::move(wire::Lane lane, Range pending) {
  const Range range{pending.begin, std::min(pending.end, pending.begin + kPieceSize)};
  if (range.size() == 0) return;
  message::MessageEngine::read(channel_, lane, range, piece_.data());
  engine_.on_data(channel_, lane, range.begin, {piece_.data(), range.size()}, range.end);
  const bool ordered = lane == wire::Lane::kOrdered;
  engine_.on_acked(channel_, ordered ? range.end : 0, ordered ? 0 : range.end);
}

}  // namespace sluice::core
