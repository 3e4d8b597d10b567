#pragma once

#include <vector>

#include "driver/shm/bootstrap.hpp"
#include "stack/message/message_engine.hpp"

namespace sluice::shm {

// Moves one channel's lanes through a ring each way. Memory loses nothing, so there is no CRC, tag or resend.
// A large piece of the bulk lane crosses as an address, if the receiver can read our memory.
class ShmLink {
 public:
  ShmLink(message::MessageEngine& engine, message::Channel& channel, Counters& counters, uint64_t canary)
      : engine_(engine),
        channel_(channel),
        counters_(counters),
        canary_(canary | 1),
        first_offset_(channel.bulk_out.begin),
        bulk_sent_(first_offset_) {}
  ShmLink(const ShmLink&) = delete;
  ShmLink& operator=(const ShmLink&) = delete;
  ~ShmLink() { detach(); }

  Canary canary() const { return {reinterpret_cast<uintptr_t>(&canary_), canary_}; }
  bool has_tx() const { return tx_.has_value(); }
  bool has_rx() const { return rx_.has_value(); }
  void attach(TxRing tx) { tx_ = std::move(tx); }
  void attach(RxRing rx);
  // After this the peer can read none of our buffers.
  void detach();

  bool has_written() const { return tx_ && tx_->ring.is_used(); }
  uint64_t tx_bytes() const { return ordered_sent_ + bulk_sent_ - first_offset_; }
  bool has_output() const { return !channel_.outbox.empty() || channel_.bulk_out.size() > 0; }
  // Room in the ring for one record of the ordered lane, or none. The next reserve() or write() passes it on.
  MutableBytes reserve(size_t least, size_t most);
  // Needs a TxRing. Returns whether anything moved.
  bool write();

  bool has_input() const { return rx_ && (rx_->ring.peek() || !remote_.empty()); }
  // Needs input. Takes up to so many entries, or makes one single copy. False if the peer has broken the
  // protocol.
  bool read(int most);

  // Needs an RxRing.
  void want_doorbell(bool wanted) {
    rx_->ring.feedback().wants_doorbell.store(wanted, std::memory_order_relaxed);
  }
  // True, once, if the peer must be woken for what we write.
  bool takes_doorbell() {
    if (!tx_) return false;
    std::atomic<bool>& wanted = tx_->ring.feedback().wants_doorbell;
    return wanted.load(std::memory_order_relaxed) && wanted.exchange(false);
  }

  // Shows the peer that we run, and whether under a debugger.
  void heartbeat(bool traced);
  bool is_peer_traced() const { return tx_ && tx_->ring.feedback().traced.load(std::memory_order_relaxed); }
  // Zero until the peer has taken our ring.
  uint64_t peer_heartbeat() const {
    return tx_ ? tx_->ring.feedback().heartbeat.load(std::memory_order_relaxed) : 0;
  }

 private:
  static constexpr uint32_t kLongCopy = 1 << 20;

  // A piece of the bulk lane, in the peer's memory.
  struct RemoteBuffer {
    uint64_t offset;
    uint64_t address;
    uint64_t size;
  };

  void commit_reserved();
  bool write_ordered();
  bool write_bulk();
  bool take(const Entry& entry);
  bool copy_from_peer();
  void on_bulk(Bytes bytes, uint64_t end);

  message::MessageEngine& engine_;
  message::Channel& channel_;
  Counters& counters_;
  std::atomic<uint64_t> canary_;
  std::optional<TxRing> tx_;
  std::optional<RxRing> rx_;
  std::vector<RemoteBuffer> remote_;  // yet to be copied; later records overtake them
  uint32_t copy_size_ = kLongCopy;
  int postponed_ = 0;
  uint64_t first_offset_;
  uint64_t bulk_sent_;
  uint64_t ordered_sent_ = 0;
  size_t reserved_size_ = 0;
  bool sends_addresses_ = false;
};

}  // namespace sluice::shm
