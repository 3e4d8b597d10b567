#pragma once

#include "driver/shm/bootstrap_socket.hpp"
#include "stack/message/message_engine.hpp"

namespace sluice::shm {

// Moves one channel's lanes through a ring each way. Memory loses nothing, so there is no CRC, tag or resend.
// A large piece of the bulk lane crosses as an address, if the receiver can read our memory.
class ShmLink {
 public:
  ShmLink(message::MessageEngine& engine, message::Channel& channel, Counters& counters, uint64_t seal)
      : engine_(engine),
        channel_(channel),
        counters_(counters),
        seal_(seal | 1),
        bulk_sent_(channel.bulk_out.begin) {}
  ShmLink(const ShmLink&) = delete;
  ShmLink& operator=(const ShmLink&) = delete;
  ~ShmLink() { detach(); }

  shm::Seal seal() const { return {reinterpret_cast<uintptr_t>(&seal_), seal_}; }
  bool has_outlet() const { return outlet_.has_value(); }
  bool has_inlet() const { return inlet_.has_value(); }
  void attach(shm::Outlet outlet) { outlet_ = std::move(outlet); }
  void attach(shm::Inlet inlet);
  // After this the peer can read none of our buffers.
  void detach();

  bool has_written() const { return outlet_ && outlet_->ring.is_used(); }
  bool has_output() const { return !channel_.outbox.empty() || channel_.bulk_out.size() > 0; }
  // Room in the ring for one record of the ordered lane, or null. The next write() passes it on.
  std::byte* lend(size_t size);
  // Needs an outlet. Returns whether anything moved.
  bool write();

  bool has_input() const { return inlet_ && inlet_->ring.peek(); }
  // Takes one entry of the input. False if the peer has broken the protocol.
  bool read();

  // Shows the peer that we run, and whether under a debugger.
  void pulse(bool traced);
  bool is_peer_traced() const {
    return outlet_ && outlet_->ring.feedback().traced.load(std::memory_order_relaxed);
  }
  // Zero until the peer has taken our ring.
  uint64_t peer_pulse() const {
    return outlet_ ? outlet_->ring.feedback().pulse.load(std::memory_order_relaxed) : 0;
  }

 private:
  bool write_ordered();
  bool write_bulk();
  bool read_bulk(const shm::Entry& entry);

  message::MessageEngine& engine_;
  message::Channel& channel_;
  Counters& counters_;
  std::atomic<uint64_t> seal_;
  std::optional<shm::Outlet> outlet_;
  std::optional<shm::Inlet> inlet_;
  uint64_t bulk_sent_;
  size_t lent_size_ = 0;
  bool lending_ = false;
};

}  // namespace sluice::shm
