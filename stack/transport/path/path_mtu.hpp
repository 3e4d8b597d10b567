#pragma once

#include <cstdint>

#include "stack/wire/packet.hpp"

namespace sluice::transport {

// The largest packet that reaches the peer, found by probes and acks alone (RFC 8899). It starts at
// Ethernet's usual size, so most paths never see a probe.
class PathMtu {
 public:
  // `ceiling` is the largest packet that both interfaces take, and `usual` the largest at an MTU of 1500.
  explicit PathMtu(uint32_t ceiling, uint32_t usual = wire::kEthernetPacket);

  uint32_t packet_size() const { return size_; }

  // Only a link that fills its packets looks for larger ones.
  void on_full_packet() { hungry_ = true; }
  bool wants_probe(Time now) const { return size_ < ceiling_ && hungry_ && !probing_ && now >= next_search_; }
  // Returns the size of the probe to send.
  uint32_t start_probe();
  void on_probe_acked(uint32_t size, Time now);
  void on_probe_lost(uint32_t size, Time now);

  void on_data_acked(uint32_t size) {
    if (size >= suspect_size_) [[unlikely]]
      clear_strikes();
  }
  // True if this loss shows a black hole.
  bool on_data_lost(uint32_t size, uint64_t number, uint64_t next_number);

 private:
  static constexpr uint16_t kNoSuspect = UINT16_MAX;

  void clear_strikes();
  void rest_if_found(Time now);

  uint64_t next_strike_from_ = 0;
  Time next_search_{};
  uint16_t usual_;
  uint16_t size_;
  uint16_t ceiling_;
  uint16_t too_big_;  // the smallest size that has failed in this search
  uint16_t suspect_size_ = kNoSuspect;
  uint8_t searches_ = 0;
  uint8_t strikes_ = 0;
  uint8_t lost_probes_ = 0;
  bool hungry_ = false;
  bool probing_ = false;
};

}  // namespace sluice::transport
