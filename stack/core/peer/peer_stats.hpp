#pragma once

#include <string_view>

#include "base/socket_address.hpp"
#include "base/time.hpp"

namespace sluice::core {

struct PeerStats {
  SocketAddress address;
  std::string_view path = "network";
  std::string_view state;
  Duration round_trip{};
  uint64_t window = 0;
  uint32_t packet_size = 0;
  uint64_t tx_packets = 0;
  uint64_t rx_packets = 0;
  uint64_t retransmits = 0;
};

}  // namespace sluice::core
