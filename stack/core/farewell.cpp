#include "stack/core/farewell.hpp"

#include "stack/wire/record.hpp"

namespace sluice::core {
namespace {

// A peer that goes on running must hear our BYE, or it will report us lost.
constexpr Duration kLongLinger = 1s;
// One that is closing, or never answered, has most likely left already.
constexpr Duration kShortLinger = 50ms;

}  // namespace

bool Farewell::is_over(const message::Channel& channel, bool owes_ack, bool connected, Time now) {
  if (channel.gone) return true;
  if (!channel.said_bye) return false;
  const bool peer_listens = channel.state == message::Channel::State::kOpen;
  const uint64_t unacked = channel.unacked();
  // What was reported as sent is waited for as long as the peer lives.
  if (peer_listens && (unacked > sizeof(wire::ByeRecord) || channel.owes_bytes())) {
    return false;
  }
  if (unacked == 0 && !owes_ack) return true;
  lingering_since_ = std::min(lingering_since_, now);
  return now >= lingering_since_ + (peer_listens && connected ? kLongLinger : kShortLinger);
}

}  // namespace sluice::core
