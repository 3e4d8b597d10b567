#pragma once

#include <linux/if_xdp.h>

#include <atomic>

#include "driver/host/mapping.hpp"

namespace sluice::xdp {

// One of the four rings that an AF_XDP socket shares with the kernel. We either write it or read it.
template <class Entry>
class Ring {
 public:
  Ring() = default;
  Ring(Mapping memory, const xdp_ring_offset& offsets, uint32_t size)
      : memory_(std::move(memory)),
        producer_(at<uint32_t>(offsets.producer)),
        consumer_(at<uint32_t>(offsets.consumer)),
        flags_(at<uint32_t>(offsets.flags)),
        entries_(at<Entry>(offsets.desc)),
        mask_(size - 1) {}

  // A writer never has more entries to give than the ring holds.
  void put(const Entry& entry) { entries_[next_++ & mask_] = entry; }
  void publish() { std::atomic_ref(*producer_).store(next_, std::memory_order_release); }
  uint32_t unread() const { return next_ - std::atomic_ref(*consumer_).load(std::memory_order_relaxed); }
  bool needs_wakeup() const {
    return (std::atomic_ref(*flags_).load(std::memory_order_relaxed) & XDP_RING_NEED_WAKEUP) != 0;
  }

  uint32_t waiting() const { return std::atomic_ref(*producer_).load(std::memory_order_acquire) - next_; }
  Entry take() { return entries_[next_++ & mask_]; }
  void release() { std::atomic_ref(*consumer_).store(next_, std::memory_order_release); }

 private:
  template <class T>
  T* at(size_t offset) const {
    return reinterpret_cast<T*>(memory_.bytes().data() + offset);
  }

  Mapping memory_;
  uint32_t* producer_ = nullptr;
  uint32_t* consumer_ = nullptr;
  uint32_t* flags_ = nullptr;
  Entry* entries_ = nullptr;
  uint32_t mask_ = 0;
  uint32_t next_ = 0;
};

}  // namespace sluice::xdp
