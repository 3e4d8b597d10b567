#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/counters.hpp"
#include "base/error.hpp"
#include "base/ip/locator.hpp"
#include "driver/queue.hpp"

namespace sluice {

using MacAddress = std::array<uint8_t, 6>;

enum class Layer {
  kEthernet,  // buffers hold whole frames; see ethernet.hpp
  kDatagram,  // buffers hold UDP payloads
};

struct DeviceInfo {
  std::string name;  // starts with the name that the user gave: "memif", "udp:eth1"
  Layer layer = Layer::kDatagram;
  SocketAddress local;
  uint32_t max_packet = 0;  // the room in each lent buffer
  bool accepts_gso = true;  // false where a GSO batch from a virtual link would arrive uncut, and be lost
  bool polls_by_system_call = false;
  bool sends_by_system_call = false;
  uint16_t queues = 1;                   // that can be opened
  uint32_t receive_buffer = UINT32_MAX;  // the bytes of full packets that can wait to be read, if known
  std::vector<int> poll_descriptors;     // if the device has any, one is readable while packets wait

  // Only a device with several addresses lists them. `local` is the first.
  Attachment attachment;
  std::vector<uint16_t> more_ports;  // its source ports after the first, if it takes them at the start
  uint8_t prefix_length = 0;
  uint32_t megabits = 0;  // if known
  int numa_node = -1;

  // For Layer::kEthernet.
  MacAddress mac{};
  IpAddress gateway;  // if it has one
  bool makes_udp_checksums = false;

  Locator locator() const { return {local, megabits, static_cast<uint16_t>(max_packet), prefix_length}; }
  uint16_t source_port(uint8_t index) const {
    return index == 0 || index > more_ports.size() ? static_cast<uint16_t>(local.port)
                                                   : more_ports[index - 1];
  }
};

// The slow path of a driver. It owns the hardware or the socket, and its calls may make system calls. Packets
// move through its Queue. A device learns some things through that queue, so calls to the two must not
// overlap. Only a device that `sluice nic` can share has several queues, and allows that.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // The queue counts its drops in `counters`. They and the device must outlive it. Throws Error.
  std::unique_ptr<Queue> open_queue(Counters& counters) {
    if (opened_queues_ == info().queues) throw Error("{} has no further queue", info().name);
    std::unique_ptr<Queue> queue = make_queue(counters);
    opened_queues_++;
    return queue;
  }

  // The socket from which a datagram for that peer leaves, as far as a capture needs to know it.
  virtual SocketAddress local_end(IpAddress /*peer*/, uint8_t source_port) {
    return source_port == 0 ? info().local : SocketAddress{info().local.ip, info().source_port(source_port)};
  }

  virtual std::vector<PeerError> take_peer_errors() { return {}; }

  // Lets so many bytes of packets wait each way, as far as it can.
  virtual void grow_buffers(uint32_t /*bytes*/) {}

  // Adds what only the hardware or the kernel has counted since the last call.
  virtual void collect_counters(Counters& /*counters*/) {}

 protected:
  // In make_queue(), this is the index of the new one.
  uint16_t opened_queues() const { return opened_queues_; }

 private:
  virtual std::unique_ptr<Queue> make_queue(Counters& counters) = 0;

  uint16_t opened_queues_ = 0;
};

}  // namespace sluice
