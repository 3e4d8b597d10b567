#pragma once

#include <string_view>
#include <vector>

#include "base/ip/socket_address.hpp"
#include "base/time.hpp"
#include "sluice/types.hpp"
#include "stack/transport/loss_meter.hpp"

namespace sluice::core {

struct PathStats {
  SocketAddress local;
  SocketAddress remote;
  std::string_view state;
  Duration round_trip{};
  uint64_t window = 0;
  uint32_t packet_size = 0;
  uint32_t source_ports = 0;  // that work, and that its data is spread over
  uint64_t data_packets = 0;  // sent
};

struct PeerStats {
  PeerId peer = kAnyPeer;
  SocketAddress address;
  std::string_view path = "network";
  std::string_view state;
  Duration round_trip{};
  uint64_t window = 0;
  uint32_t packet_size = 0;
  uint64_t tx_packets = 0;
  uint64_t rx_packets = 0;
  uint64_t retransmits = 0;
  uint64_t tx_bytes = 0;  // of both lanes
  transport::Loss recent_loss;
  Duration stalled{};  // the peer has owed an answer for so long
  std::vector<PathStats> paths;
};

}  // namespace sluice::core
