#pragma once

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
        bulk_sent_(channel.bulk_out.begin) {}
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
  bool has_output() const { return !channel_.outbox.empty() || channel_.bulk_out.size() > 0; }
  // Room in the ring for one record of the ordered lane, or null. The next write() passes it on.
  std::byte* reserve(size_t size);
  // Needs a TxRing. Returns whether anything moved.
  bool write();

  bool has_input() const { return rx_ && rx_->ring.peek(); }
  // Takes one entry of the input. False if the peer has broken the protocol.
  bool read();

  // Shows the peer that we run, and whether under a debugger.
  void heartbeat(bool traced);
  bool is_peer_traced() const { return tx_ && tx_->ring.feedback().traced.load(std::memory_order_relaxed); }
  // Zero until the peer has taken our ring.
  uint64_t peer_heartbeat() const {
    return tx_ ? tx_->ring.feedback().heartbeat.load(std::memory_order_relaxed) : 0;
  }

 private:
  bool write_ordered();
  bool write_bulk();
  bool read_bulk(const Entry& entry);

  message::MessageEngine& engine_;
  message::Channel& channel_;
  Counters& counters_;
  std::atomic<uint64_t> canary_;
  std::optional<TxRing> tx_;
  std::optional<RxRing> rx_;
  uint64_t bulk_sent_;
  size_t reserved_size_ = 0;
  bool sends_addresses_ = false;
};

}  // namespace sluice::shm
