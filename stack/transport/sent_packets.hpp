#pragma once

#include "base/list.hpp"
#include "base/pool.hpp"
#include "base/range.hpp"
#include "stack/transport/path/route.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::transport {

struct SentPacket {
  uint64_t number = 0;
  Time sent{};
  Range range;  // of its lane
  uint32_t size = 0;
  wire::PacketType type = wire::PacketType::kPing;
  bool is_mtu_probe = false;
  Route route;
  bool is_overtaken = false;  // an ack has shown a later packet, of any route
  bool is_tail_probe = false;
  ListHook<SentPacket> hook;

  bool has_data() const { return type != wire::PacketType::kPing; }
};

// The packets that await an ack, oldest first, and how much reordering among them has been seen.
class SentPackets {
 public:
  explicit SentPackets(Pool<SentPacket>& pool) : pool_(pool) {}
  SentPackets(const SentPackets&) = delete;
  SentPackets& operator=(const SentPackets&) = delete;
  ~SentPackets() {
    while (!empty()) retire(packets_.front());
  }

  bool empty() const { return packets_.empty(); }
  const SentPacket& oldest() const { return *packets_.front(); }
  // How many numbers lie between the oldest packet and this one.
  uint64_t span(uint64_t number) const { return empty() ? 0 : number - oldest().number; }
  const List<SentPacket>& packets() const { return packets_; }

  void add(const SentPacket& packet) { packets_.push_back(pool_.acquire(packet)); }

  // Calls on_acked(packet) for each packet below `cumulative` or in `sack`, oldest first, and forgets it.
  template <class OnAcked>
  void acknowledge(uint64_t cumulative, wire::SackView sack, Time now, OnAcked on_acked) {
    const uint64_t end = sack.empty() ? cumulative : std::max(cumulative, sack.end());
    for (SentPacket* packet = packets_.front(); packet && packet->number < end;) {
      SentPacket* next = packets_.next(packet);
      if (packet->number < cumulative || sack.contains(packet->number)) {
        if (!packet->is_overtaken) {
          newest_acked_sent_ = packet->sent;
          latest_round_trip_ = now - packet->sent;
        }
        on_acked(*packet);
        retire(packet);
      } else {
        packet->is_overtaken = true;
      }
      packet = next;
    }
  }

  // When the oldest packet is lost, given that a later one of its route was acknowledged: once a reordering
  // window has passed (RACK, RFC 8985).
  Time loss_time(Duration round_trip) const {
    return oldest().sent + latest_round_trip_ + reorder_factor_ * std::max(round_trip / 4, kMinReorderWindow);
  }
  // When the newest packet that was acknowledged had left.
  Time newest_acked_sent() const { return newest_acked_sent_; }
  // It doubles with each needless resend.
  int reorder_factor() const { return reorder_factor_; }

  void give_up_oldest() {
    retire(packets_.front());
    if (++losses_in_a_row_ % kLossesToHalveFactor == 0) reorder_factor_ = std::max(reorder_factor_ / 2, 1);
  }

  // For when an ack has come. Probes that have nothing left to ask after would only be probed for in their
  // turn, without end if the peer is slower than the pause between them.
  void forget_if_only_tail_probes() {
    for (const SentPacket& packet : packets_) {
      if (!packet.is_tail_probe) return;
    }
    while (!empty()) retire(packets_.front());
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
    packets_.remove(packet);
    pool_.release(packet);
  }

  Pool<SentPacket>& pool_;
  List<SentPacket> packets_;
  Time newest_acked_sent_ = kLongAgo;
  Duration latest_round_trip_{};
  int reorder_factor_ = 1;
  unsigned losses_in_a_row_ = 0;
};

}  // namespace sluice::transport
