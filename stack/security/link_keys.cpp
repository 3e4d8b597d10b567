#include "stack/security/link_keys.hpp"

#include <utility>

#include "stack/security/hkdf.hpp"

namespace sluice::security {

Key epoch_key(const DirectionSecret& secret, uint64_t epoch) {
  return derive<Key>(secret, {}, "sluice1 epoch", bytes_of(epoch));
}

SendKeys::SendKeys(const DirectionSecret& secret, Epochs epochs, bool encrypts)
    : key_(epoch_key(secret, epochs.first_number >> epochs.shift), encrypts),
      secret_(secret),
      epoch_(epochs.first_number >> epochs.shift),
      shift_(epochs.shift),
      encrypts_(encrypts) {}

void SendKeys::move_to(uint64_t epoch) {
  key_ = PacketKey(epoch_key(secret_, epoch), encrypts_);
  epoch_ = epoch;
}

ReceiveKeys::ReceiveKeys(const DirectionSecret& secret, Epochs epochs, bool encrypts)
    : ReceiveKeys(secret, epochs, encrypts, epoch_key(secret, epochs.first_number >> epochs.shift)) {}

ReceiveKeys::ReceiveKeys(const DirectionSecret& secret, Epochs epochs, bool encrypts, const Key& first)
    : key_(first, encrypts),
      secret_(secret),
      epoch_(epochs.first_number >> epochs.shift),
      shift_(epochs.shift),
      encrypts_(encrypts),
      previous_(first),  // no packet has an earlier epoch, so any secret key will do
      current_(first),
      next_(epoch_key(secret, epoch_ + 1)) {}

bool ReceiveKeys::open_in_other_epoch(uint64_t epoch, MutableBytes packet) {
  if (epoch_ > 0 && epoch == epoch_ - 1) return open_packet(Gcm(previous_), packet);
  if (epoch != epoch_ + 1) return false;
  if (!open_packet(Gcm(next_), packet)) return false;
  key_ = PacketKey(next_, encrypts_);
  epoch_ = epoch;
  previous_ = std::exchange(current_, std::exchange(next_, epoch_key(secret_, epoch + 1)));
  return true;
}

}  // namespace sluice::security
