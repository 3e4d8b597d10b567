#pragma once

#include <vector>

#include "base/counters.hpp"
#include "base/packet_buffer.hpp"
#include "driver/xdp/ring.hpp"

namespace sluice::xdp {

inline constexpr size_t kBurst = 32;
// A chunk is at most a page, and most NICs keep part of that for themselves.
inline constexpr uint32_t kLargestMtuInOneChunk = 3000;

// An AF_XDP socket on one queue of an interface, with its own memory. That is cut into chunks, and a jumbo
// frame takes several. The chunks of a buffer for sending lie side by side.
class Socket {
 public:
  struct Shape {
    uint32_t mtu = 0;
    bool receives = false;
    bool sends = false;

    bool is_jumbo() const { return mtu > kLargestMtuInOneChunk; }
    uint32_t chunk() const { return mtu <= 1500 ? 2048 : 4096; }
    uint32_t buffer() const { return chunk() * (is_jumbo() ? 3 : 1); }
    size_t memory() const;
  };

  // Throws Error.
  explicit Socket(Shape shape);
  // Returns 0, or the kernel's error number. It takes the driver's zero-copy mode where there is one.
  int bind(uint32_t interface, uint32_t queue) const;

  int fd() const { return socket_.get(); }
  // Frames that found the socket full.
  uint64_t overflows() const;

  bool has_input() const { return received_.waiting() > 0; }
  // Returns how many frames it has put there. They last until give_back().
  size_t receive(std::span<PacketBuffer> frames);
  void give_back();
  // Has the NIC's driver look for frames now, and not at its next interrupt.
  void poll_driver() const;

  // Null if all are in use. There is room for a VLAN tag before it.
  std::byte* take_buffer();
  // The frame must lie in such a buffer, which the socket takes back.
  void send(Bytes frame);
  // Hands the frames to the kernel. What it cannot take yet waits for the next call.
  void flush(Counters& counters);
  bool has_unsent() const { return has_unsent_; }

 private:
  template <class Entry>
  Ring<Entry> map_ring(int option, xdp_ring_offset xdp_mmap_offsets::* offsets, off_t place, uint32_t size);
  void reclaim_sent();

  Shape shape_;
  Mapping memory_;  // the buffers for sending come first
  Descriptor socket_;
  Ring<uint64_t> fill_;
  Ring<xdp_desc> received_;
  Ring<xdp_desc> to_send_;
  Ring<uint64_t> sent_;

  std::vector<uint64_t> lent_chunks_;
  std::vector<std::byte> joined_;  // a burst of jumbo frames
  std::vector<std::byte*> free_buffers_;
  std::vector<uint8_t> unsent_chunks_;  // of each buffer
  bool has_unsent_ = false;
};

}  // namespace sluice::xdp
