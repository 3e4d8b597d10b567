#pragma once

#include "base/bytes.hpp"
#include "base/ip/socket_address.hpp"
#include "base/traffic_class.hpp"

// What passes between a driver and the protocol core.
namespace sluice {

// A buffer on loan from a driver.
struct PacketBuffer {
  // Hints from the stack for a packet that it sends.
  static constexpr uint32_t kNoGso = 1;       // the peer cannot take it merged with others by GSO
  static constexpr uint32_t kUnanswered = 2;  // earlier ones got no answer: doubt the cached next hop
  static constexpr uint32_t kEcnCapable = 4;  // its sender slows down for a mark
  // Hints from the driver for a packet that it has received.
  static constexpr uint32_t kMarked = 8;  // ECN's "congestion experienced"
  static constexpr uint32_t kTimed = 16;  // waited_ns comes from a timestamp

  std::byte* data = nullptr;
  uint32_t size = 0;
  uint32_t hints = 0;
  SocketAddress peer;  // source or destination of a datagram; unused for an Ethernet frame

  // Only where a driver serves several senders.
  uint16_t local_port = 0;
  TrafficClass traffic_class;  // if any, in place of the driver's own

  // Where a datagram leaves from, each by its index. A device without that many takes its first.
  uint8_t rail = 0;
  uint8_t source_port = 0;

  uint32_t waited_ns = 0;  // between its arrival at this host and receive()

  MutableBytes bytes() const { return {data, size}; }
};

struct Burst {
  std::span<PacketBuffer> packets;
  bool drained = true;  // nothing more was waiting
};

// Evidence from below the stack that a peer is no longer there.
struct PeerError {
  enum class Kind {
    kRefused,     // its host says that the port is closed; anyone could have forged that
    kGone,        // its process has ended, for certain
    kDaemonGone,  // `sluice nic` has ended, and no peer on the network is reached until it is back
  };
  Kind kind;
  SocketAddress peer;
};

}  // namespace sluice
