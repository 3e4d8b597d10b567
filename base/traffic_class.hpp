#pragma once

#include <cstdint>

namespace sluice {

// The ECN field of the IP header's type of service (RFC 3168).
inline constexpr uint8_t kEcnField = 3;
inline constexpr uint8_t kEcnCapableTransport = 2;
inline bool has_ecn_mark(uint8_t type_of_service) { return (type_of_service & kEcnField) == kEcnField; }

// How a sender marks its frames for the network's queues.
struct TrafficClass {
  uint8_t dscp = 0;      // 0 to 63
  uint8_t priority = 0;  // IEEE 802.1p, 0 to 7

  // The byte of the IP header that holds the DSCP.
  uint8_t type_of_service() const { return dscp << 2; }
  bool any() const { return dscp != 0 || priority != 0; }
};

}  // namespace sluice
