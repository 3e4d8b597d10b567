#include "stack/core/context.hpp"

#include <fmt/core.h>

namespace sluice::core {

using State = message::Channel::State;

void part_from(message::Channel& channel, SocketAddress socket, std::string_view reason,
               const Context& context) {
  const bool only_goodbye_is_left =
      channel.said_bye && channel.copies == 0 && channel.unacked() <= sizeof(wire::ByeRecord);
  if (channel.state == State::kOpen && !only_goodbye_is_left) {
    context.counters.peers_lost++;
    context.config.report(fmt::format("lost peer {}: {}", to_string(socket), reason));
  } else if (channel.is_receiving()) {
    context.config.report(
        fmt::format("peer {} closed before its message had crossed; complete every send before MPI_Finalize",
                    to_string(socket)));
  }
  context.engine.on_peer_gone(channel);
}

std::string_view state_name(const message::Channel& channel, bool connected) {
  if (channel.state == State::kOpen) return connected ? "open" : "connecting";
  return channel.state == State::kLost ? "lost" : "closed";
}

}  // namespace sluice::core
