#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/packet_buffer.hpp"

namespace sluice {

using MacAddress = std::array<uint8_t, 6>;

enum class Layer {
  kEthernet,  // packets are whole frames; stack/net makes datagrams of them
  kDatagram,  // packets are UDP payloads
};

struct DriverInfo {
  std::string name;  // starts with the name that the user gave: "memif", "udp:eth1"
  Layer layer = Layer::kDatagram;
  SocketAddress local;
  uint32_t max_packet = 0;   // the room in each lent buffer
  bool takes_merged = true;  // false where a GSO batch from a virtual link would arrive uncut, and be lost
  bool polls_by_system_call = false;
  bool sends_by_system_call = false;

  // For Layer::kEthernet.
  MacAddress mac{};
  uint8_t prefix_length = 0;
  uint32_t gateway = 0;  // 0 for none
};

// Moves bursts of packets. No call blocks. Calls may come from any thread, one at a time.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  virtual const DriverInfo& info() const = 0;

  using Burst = sluice::Burst;
  // The caller may change the packets, and loses them at the next receive().
  virtual Burst receive() = 0;

  // Sends the first `count` buffers of the last loan, whose size, hints and peer the caller has set, and
  // lends new ones. The loan lasts until the next transmit(); transmit(0) gets the first. A driver keeps what
  // its device cannot take yet and retries in receive() and transmit(). Meanwhile it may lend fewer buffers,
  // or none.
  virtual std::span<PacketBuffer> transmit(size_t count) = 0;

  // Not for the fast path: it may make system calls.
  virtual std::vector<PeerError> take_peer_errors() { return {}; }

  // Adds to the counters what only the device or the kernel has counted. Not for the fast path.
  virtual void collect_counters() {}
};

}  // namespace sluice
