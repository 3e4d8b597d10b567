#pragma once

#include "stack/security/packet_key.hpp"

// The keys of one direction of a link. Each epoch of packet numbers has its own, so rollover needs no
// message.
namespace sluice::security {

using DirectionSecret = std::array<std::byte, 32>;

struct Epochs {
  unsigned shift = 24;  // a packet's epoch is its number >> shift
  uint64_t first_number = 0;
};

Key epoch_key(const DirectionSecret& secret, uint64_t epoch);

// Both take packets of either kind, and are fast on the kind that `encrypts` names.
class SendKeys {
 public:
  SendKeys(const DirectionSecret& secret, Epochs epochs, bool encrypts = false);

  void seal(uint64_t number, MutableBytes packet) {
    if (number >> shift_ != epoch_) [[unlikely]]
      move_to(number >> shift_);
    key_.seal(packet);
  }

 private:
  [[gnu::cold]] void move_to(uint64_t epoch);

  [[no_unique_address]] PacketKey key_;
  DirectionSecret secret_;
  uint64_t epoch_;
  unsigned shift_;
  bool encrypts_;
};

class ReceiveKeys {
 public:
  ReceiveKeys(const DirectionSecret& secret, Epochs epochs, bool encrypts = false);

  // Whether the packet's key is gone, so that it can only be an old packet or a forgery.
  bool expired(uint64_t number) const { return epoch_ > 1 && number >> shift_ < epoch_ - 1; }

  // See PacketKey.
  bool is_intact(uint64_t number, Bytes packet) const {
    return number >> shift_ == epoch_ && key_.is_intact(packet);
  }
  // Takes the previous, current and next epoch, and moves on only after a tag has passed.
  bool open(uint64_t number, MutableBytes packet) {
    if (number >> shift_ == epoch_) [[likely]]
      return key_.open(packet);
    return open_in_other_epoch(number >> shift_, packet);
  }

 private:
  ReceiveKeys(const DirectionSecret& secret, Epochs epochs, bool encrypts, const Key& first);
  [[gnu::cold]] bool open_in_other_epoch(uint64_t epoch, MutableBytes packet);

  [[no_unique_address]] PacketKey key_;
  DirectionSecret secret_;
  uint64_t epoch_;
  unsigned shift_;
  bool encrypts_;
  // Derived ahead, so that forged packets cost no hashing; not expanded, to keep a connection small.
  Key previous_, current_, next_;
};

}  // namespace sluice::security
