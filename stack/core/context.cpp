#include "stack/core/context.hpp"

#include "base/format.hpp"

namespace sluice::core {

void disconnect(message::Channel& channel, std::string_view peer, std::string_view reason,
                const Context& context) {
  const bool only_bye_is_left =
      !channel.life.may_send() && channel.copies == 0 && channel.has_only_bye_unacked();
  if (channel.life.is_peer_active() && !only_bye_is_left) {
    context.counters.peers_lost++;
    context.config.report(lost_peer_text(peer, reason));
  } else if (channel.is_receiving()) {
    context.config.report(closed_early_text(peer));
  }
  context.engine.on_disconnect(channel);
}

std::string lost_peer_text(std::string_view peer, std::string_view reason) {
  return fmt::format("lost peer {}: {}", peer, reason);
}

std::string closed_early_text(std::string_view peer) {
  return fmt::format("peer {} closed before its message had crossed; complete every send before MPI_Finalize",
                     peer);
}

std::string_view state_name(const message::Channel& channel, bool connected) {
  if (channel.life.is_peer_active()) return connected ? "open" : "connecting";
  return channel.life.is_lost() ? "lost" : "closed";
}

}  // namespace sluice::core
