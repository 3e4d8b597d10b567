#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <optional>

#include "base/packet_buffer.hpp"
#include "base/prefetch.hpp"

// The memory that the daemon shares with one client: rings of fixed slots, one to the daemon, and one from
// each of its cores.
//
// The other side may write anything there at any time. So each end keeps its position to itself, computes
// every address from that, and reads each shared word once.
namespace sluice::nic {

struct SlotHeader {
  uint32_t sequence;  // the packet's number, from 1; written last
  uint32_t size;
  std::array<uint64_t, 2> ip;  // the peer's
  uint16_t port;
  uint16_t hints;
  uint32_t source_port;  // its index
};

// A hint from the daemon on an empty packet: nobody listens at that peer.
inline constexpr uint32_t kRefusedHint = 1 << 15;

struct RingShape {
  uint32_t* consumed = nullptr;  // how many slots the reader has given back
  std::byte* slots = nullptr;
  uint32_t count = 0;  // a power of two
  size_t stride = 0;

  SlotHeader& header(uint32_t index) const { return *reinterpret_cast<SlotHeader*>(slot(index)); }
  std::byte* payload(uint32_t index) const { return slot(index) + sizeof(SlotHeader); }
  std::byte* slot(uint32_t index) const { return slots + (index & (count - 1)) * stride; }
};

// What the daemon has dropped of this client's packets. The daemon never reads it.
struct Drops {
  uint64_t rx_overflow;
  uint64_t tx;
  uint64_t unresolved;
};

// Both ends work the layout out from the size of the largest packet, and the number of cores.
class Layout {
 public:
  Layout(uint32_t max_packet, uint32_t cores)
      : cores_(cores),
        stride_((sizeof(SlotHeader) + max_packet + kCacheLine - 1) / kCacheLine * kCacheLine),
        inbound_slots_(std::clamp<uint32_t>(std::bit_floor(kInboundBytes / stride_), 256, 1024)) {}

  uint32_t cores() const { return cores_; }
  size_t size() const { return inbound_start(cores_); }

  // From the client to the daemon.
  RingShape outbound(std::byte* region) const {
    return {reinterpret_cast<uint32_t*>(region), region + head_start(cores_), kOutboundSlots, stride_};
  }
  RingShape inbound(std::byte* region, uint32_t core = 0) const {
    return {&head(region, core).consumed, region + inbound_start(core), inbound_slots_, stride_};
  }
  static Drops& drops(std::byte* region, uint32_t core = 0) { return head(region, core).drops; }

 private:
  // One for each core, after a line for the outbound ring's `consumed`.
  struct Head {
    alignas(kCacheLine) uint32_t consumed;
    alignas(kCacheLine) Drops drops;
  };
  static size_t head_start(uint32_t core) { return kCacheLine + core * sizeof(Head); }
  static Head& head(std::byte* region, uint32_t core) {
    return *reinterpret_cast<Head*>(region + head_start(core));
  }
  size_t inbound_start(uint32_t core) const {
    return head_start(cores_) + (kOutboundSlots + size_t{core} * inbound_slots_) * stride_;
  }

  // A sender waits for room, but the wire cannot: the inbound ring has to hold what comes while a rank is
  // away.
  static constexpr uint32_t kOutboundSlots = 256;
  static constexpr size_t kInboundBytes = 2 << 20;

  uint32_t cores_;
  size_t stride_;
  uint32_t inbound_slots_;
};

template <class T>
T read_once(T& shared, std::memory_order order = std::memory_order_relaxed) {
  return std::atomic_ref(shared).load(order);
}

template <class T>
void write_once(T& shared, T value, std::memory_order order = std::memory_order_relaxed) {
  std::atomic_ref(shared).store(value, order);
}

class RingWriter {
 public:
  explicit RingWriter(RingShape shape) : shape_(shape) {}

  // How many slots are free, up to `wanted`. A reader that claims the impossible gets nothing more.
  uint32_t room(uint32_t wanted) {
    if (free_ < wanted) {
      const uint32_t used = next_ - read_once(*shape_.consumed, std::memory_order_acquire);
      free_ = used <= shape_.count ? shape_.count - used : 0;
    }
    return std::min(free_, wanted);
  }

  // Of a free slot.
  std::byte* payload(uint32_t ahead = 0) const { return shape_.payload(next_ + ahead); }

  // Hands over the first free slot, whose payload has been written.
  void push(uint32_t size, SocketAddress peer, uint32_t hints, uint8_t source_port = 0) {
    SlotHeader& header = shape_.header(next_);
    write_once(header.size, size);
    const auto ip = std::bit_cast<decltype(header.ip)>(peer.ip);
    write_once(header.ip[0], ip[0]);
    write_once(header.ip[1], ip[1]);
    write_once(header.source_port, uint32_t{source_port});
    write_once(header.port, static_cast<uint16_t>(peer.port));
    write_once(header.hints, static_cast<uint16_t>(hints));
    write_once(header.sequence, ++next_, std::memory_order_release);
    --free_;
  }

 private:
  RingShape shape_;
  uint32_t next_ = 0;
  uint32_t free_ = 0;
};

class RingReader {
 public:
  explicit RingReader(RingShape shape) : shape_(shape) {}

  uint32_t capacity() const { return shape_.count; }

  bool has_packet() const {
    return read_once(shape_.header(next_).sequence, std::memory_order_acquire) == next_ + 1;
  }

  // The next packet, as the writer describes it: its size is unchecked. The slot is ours until release().
  std::optional<PacketBuffer> take() {
    if (!has_packet()) return std::nullopt;
    SlotHeader& header = shape_.header(next_);
    return PacketBuffer{
        .data = shape_.payload(next_++),
        .size = read_once(header.size),
        .hints = read_once(header.hints),
        .peer = {std::bit_cast<IpAddress>(std::array{read_once(header.ip[0]), read_once(header.ip[1])}),
                 read_once(header.port)},
        .source_port = static_cast<uint8_t>(read_once(header.source_port))};
  }

  void release() {
    if (released_ != next_) write_once(*shape_.consumed, released_ = next_, std::memory_order_release);
  }

 private:
  RingShape shape_;
  uint32_t next_ = 0;
  uint32_t released_ = 0;
};

}  // namespace sluice::nic
