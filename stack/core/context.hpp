#pragma once

#include "stack/core/config.hpp"
#include "stack/message/message_engine.hpp"

namespace sluice::core {

// What every transport of an endpoint works with.
struct Context {
  const Config& config;
  message::MessageEngine& engine;
  Counters& counters;
};

// Nothing crosses to this peer any more. Fails what depends on it, and tells the user why unless no harm is
// done.
void disconnect(message::Channel& channel, std::string_view peer, std::string_view reason,
                const Context& context);

inline constexpr std::string_view kProcessEnded = "its process has ended; look for that rank's own error";
inline constexpr std::string_view kBrokeProtocol =
    "it sent an authentic message that breaks the protocol; suspect its memory, or report a bug with "
    "--capture";

std::string lost_peer_text(std::string_view peer, std::string_view reason);
std::string closed_early_text(std::string_view peer);

// For the stats.
std::string_view state_name(const message::Channel& channel, bool connected);

}  // namespace sluice::core
