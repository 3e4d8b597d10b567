#include "stack/core/connection/shutdown.hpp"

namespace sluice::core {
namespace {

// A peer that goes on running must hear our BYE, or it will report us lost.
constexpr Duration kLongLinger = 1s;
// A closing peer that misses an ack asks again many times within this.
constexpr Duration kQuiet = 50ms;
// Once both have said BYE, a peer that misses our last ack only lingers. It asks twice within this.
constexpr Duration kQuietAfterByes = 5ms;

}  // namespace

bool Shutdown::has_left(const message::Channel& channel, Time now) const {
  return channel.life.has_peer_closed() && channel.unexpected == 0 && !channel.is_receiving() &&
         now - heard_at_ >= kQuiet;
}

bool Shutdown::is_over(const message::Channel& channel, bool connected, Time now) {
  if (channel.life.is_disconnected()) return true;
  if (channel.life.may_send()) return false;
  // What was reported as sent is waited for as long as the peer lives.
  if (channel.life.is_peer_active() && (!channel.has_only_bye_unacked() || channel.owes_bytes())) {
    return false;
  }
  lingering_since_ = std::min(lingering_since_, now);
  const bool is_settled = channel.life.has_peer_closed() && !channel.is_receiving();
  if (channel.unacked() == 0 && now - heard_at_ >= (is_settled ? kQuietAfterByes : kQuiet)) return true;
  return now - lingering_since_ >= (connected ? kLongLinger : kQuiet);
}

}  // namespace sluice::core
