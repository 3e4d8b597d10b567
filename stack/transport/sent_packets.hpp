#pragma once

#include "base/list.hpp"
#include "base/pool.hpp"
#include "base/range.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::transport {

struct SentPacket {
  uint64_t number = 0;
  Time sent{};
  Range range;  // of its lane
  uint32_t size = 0;
  wire::PacketType type = wire::PacketType::kPing;
  bool is_mtu_probe = false;
  ListHook<SentPacket> hook;

  bool has_data() const { return type != wire::PacketType::kPing; }
};

// The packets that await an ack, oldest first, and the rule that declares one lost: a later packet has been
// acknowledged, and a reordering window has passed since (RACK, RFC 8985).
class SentPackets {
 public:
  explicit SentPackets(Pool<SentPacket>& pool) : pool_(pool) {}
  SentPackets(const SentPackets&) = delete;
  SentPackets& operator=(const SentPackets&) = delete;
  ~SentPackets() {
    while (!empty()) retire(packets_.front());
  }

  bool empty() const { return packets_.empty(); }
  uint64_t oldest() const { return packets_.front()->number; }
  // How many numbers lie between the oldest packet and this one.
  uint64_t span(uint64_t number) const { return empty() ? 0 : number - oldest(); }
  const List<SentPacket>& packets() const { return packets_; }
  uint64_t data_bytes() const { return data_bytes_; }

  void add(const SentPacket& packet) {
    packets_.push_back(pool_.acquire(packet));
    if (packet.has_data()) data_bytes_ += packet.size;
  }

  // Calls on_acked(packet) for each packet below `cumulative` or in `sack`, oldest first, and forgets it.
  template <class OnAcked>
  void acknowledge(uint64_t cumulative, wire::SackView sack, Time now, OnAcked on_acked) {
    const uint64_t end = sack.empty() ? cumulative : std::max(cumulative, sack.end());
    for (SentPacket* packet = packets_.front(); packet && packet->number < end;) {
      SentPacket* next = packets_.next(packet);
      if (packet->number < cumulative || sack.contains(packet->number)) {
        if (packet->number >= acked_end_) {
          acked_end_ = packet->number + 1;
          latest_round_trip_ = now - packet->sent;
        }
        on_acked(*packet);
        retire(packet);
      }
      packet = next;
    }
  }

  // When the oldest packet will count as lost.
  Time loss_time(Duration round_trip) const {
    if (empty() || oldest() >= acked_end_) return kNever;
    return packets_.front()->sent + latest_round_trip_ +
           reorder_factor_ * std::max(round_trip / 4, kMinReorderWindow);
  }

  template <class OnLost>
  void detect_losses(Time now, Duration round_trip, OnLost on_lost) {
    while (loss_time(round_trip) <= now) {
      on_lost(*packets_.front());
      retire(packets_.front());
      if (++losses_in_a_row_ % kLossesToHalveFactor == 0) reorder_factor_ = std::max(reorder_factor_ / 2, 1);
    }
  }

  // Keeps a long silence from piling up probes. The newest stays, as an answer is still owed.
  void forget_old_probes() {
    for (SentPacket* packet = packets_.front(); packet != packets_.back();) {
      SentPacket* next = packets_.next(packet);
      if (!packet->has_data() && !packet->is_mtu_probe) retire(packet);
      packet = next;
    }
  }

  // A packet that we took for lost was only late.
  void on_needless_resend() {
    reorder_factor_ = std::min(reorder_factor_ * 2, kMaxReorderFactor);
    losses_in_a_row_ = 0;
  }

 private:
  static constexpr Duration kMinReorderWindow = 2us;
  static constexpr int kMaxReorderFactor = 32;
  static constexpr unsigned kLossesToHalveFactor = 16;

  void retire(SentPacket* packet) {
    if (packet->has_data()) data_bytes_ -= packet->size;
    packets_.remove(packet);
    pool_.release(packet);
  }

  Pool<SentPacket>& pool_;
  List<SentPacket> packets_;
  uint64_t data_bytes_ = 0;
  uint64_t acked_end_ = 0;
  Duration latest_round_trip_{};
  int reorder_factor_ = 1;
  unsigned losses_in_a_row_ = 0;
};

}  // namespace sluice::transport
