#pragma once

#include <algorithm>
#include <utility>

#include "base/time.hpp"

namespace sluice::transport {

// The part of a round trip that no cut of ours would remove: jitter, interrupt moderation, a longer route, or
// the queue of a sender that slows down only for loss.
class ForeignDelay {
 public:
  // The round trip without a queue of ours. `minimum` is the least that was measured.
  Duration base(Duration minimum) const { return std::max(level_, minimum); }

  // What we may queue for its sake: as much as others delay us. That rides out their pauses, and gives us
  // half of a port that they fill. A long least round trip may hold such a queue too.
  Duration allowance(Duration minimum) const {
    return base(minimum) - std::min(minimum, kLongestFabric) + noise();
  }
  // What jitter and bunched acks may add to the least delay of a round.
  Duration noise() const { return kBunchWeight * bunch_; }

  // What a drain has left of the round trip, or zero if it left no more than Sluice's own queue.
  void set_level(Duration level) { level_ = level; }

  // A queue keeps packets apart. If those sent over some time are acknowledged in one instant, round after
  // round, something holds them and lets them go together.
  void on_ack(Time now, unsigned packets, Time first_sent, Time last_sent) {
    if (now > bunch_began_ + kInstant) {
      bunch_began_ = now;
      bunch_first_sent_ = first_sent;
    }
    round_bunch_ = std::max(round_bunch_, last_sent - bunch_first_sent_);
    if (last_sent > bunch_first_sent_) bunched_packets_ += packets;
  }
  void on_round(Duration least, unsigned packets) {
    if (least < level_) level_ -= (level_ - least) / 8;
    // Our own queue joins the end of one burst to the start of the next, but that is one ack of many.
    if (8 * std::exchange(bunched_packets_, 0) < packets) round_bunch_ = {};
    const Duration repeated = std::min(round_bunch_, std::exchange(last_bunch_, round_bunch_));
    bunch_ += (repeated - bunch_) / (repeated > bunch_ ? 2 : 64);
    round_bunch_ = {};
  }

 private:
  static constexpr Duration kLongestFabric = 250us;
  static constexpr int kBunchWeight = 3;
  static constexpr Duration kInstant = 2us;

  Duration level_{};
  Duration bunch_{}, last_bunch_{}, round_bunch_{};
  unsigned bunched_packets_ = 0;
  Time bunch_began_{}, bunch_first_sent_{};
};

}  // namespace sluice::transport
