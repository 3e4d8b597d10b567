#pragma once

#include <span>

#include "base/packet_buffer.hpp"

namespace sluice {

// The loan of a queue that may send by GSO: two full batches at an MTU of 1500.
inline constexpr size_t kBatchedLoan = 88;

// The fast path of a driver: one receive queue and one transmit queue of a Device, with their buffers. No
// call blocks. Calls may come from any thread, one at a time.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  // The caller may change the packets, and loses them at the next receive().
  virtual Burst receive() = 0;

  // Sends the first `count` buffers of the last loan, whose size, hints and peer the caller has set, and
  // lends new ones. The loan lasts until the next transmit(); transmit(0) gets the first. A queue keeps what
  // its device cannot take yet and retries in receive() and transmit(). Meanwhile it may lend fewer buffers,
  // or none.
  virtual std::span<PacketBuffer> transmit(size_t count) = 0;
};

}  // namespace sluice
