#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/ip/socket_address.hpp"
#include "stack/security/link_keys.hpp"

namespace sluice::security {

// What opens the packets of one connection, as one of its ends sees it: a line of the key log.
struct LinkSecrets {
  SocketAddress local;
  SocketAddress peer;
  uint32_t receive_connection = 0;  // the id in packets from the peer
  uint32_t send_connection = 0;     // the id in packets to the peer
  bool encrypt = false;
  DirectionSecret receive{};
  DirectionSecret send{};

  friend bool operator==(const LinkSecrets&, const LinkSecrets&) = default;
};

// Starts each line, followed by the format's version.
inline constexpr std::string_view kKeyLogLabel = "SLUICE_LINK_";

// docs/how-to/inspect.md defines the format. The line has its line end.
std::string key_log_line(const LinkSecrets& link);
std::optional<LinkSecrets> parse_key_log_line(std::string_view line);

}  // namespace sluice::security
