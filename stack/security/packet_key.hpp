#pragma once

#include <variant>

#include "stack/security/sealing.hpp"
#ifdef __x86_64__
#include "stack/security/fused/gmac.hpp"
#endif

namespace sluice::security {

// The key of one epoch of a link, prepared for its kind of packet: for the fused pass where that runs and
// the link does not encrypt, and otherwise for the library. It seals and opens packets of either kind.
class PacketKey {
 public:
  PacketKey(const Key& key, bool encrypts);

  void seal(MutableBytes packet) const;
  // For a packet that has passed wire::check_packet().
  bool open(MutableBytes packet) const;
  // True only if both CRC and tag hold, and the packet is not encrypted. False proves nothing.
  bool is_intact(Bytes packet) const;

 private:
#ifdef __x86_64__
  [[no_unique_address]] std::variant<Gcm, FusedGmac> key_;  // its owner may use the padding
#else
  std::variant<Gcm> key_;
#endif
};

}  // namespace sluice::security
