#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::core {

// Priority alone cannot put a short message ahead of a long transfer's packets that have left already, nor
// free the core that is busy with them. So the transfer pauses after a short message, for the answer and for
// those that follow. The pauses take a bounded share of its time.
class RightOfWay {
 public:
  // `send_time` is what the driver takes for a burst. The bursts before the message and its answer take as
  // long.
  void on_short_message(Time now, Duration send_time) {
    const Duration pause = kLeastPause + 4 * send_time;
    const Duration longer = now + pause - std::max(now, paused_until_);
    const Time paid_at = std::max(paid_at_, now) + longer * kTimePerPause;
    if (longer <= 0ns || paid_at > now + kMostInARow * pause * kTimePerPause) return;
    paid_at_ = paid_at;
    paused_until_ = now + pause;
  }

  bool is_paused() const { return paused_until_ != Time{}; }
  Time deadline() const { return is_paused() ? paused_until_ : kNever; }
  void resume() { paused_until_ = {}; }

 private:
  static constexpr Duration kLeastPause = 250us;
  static constexpr int kMostInARow = 4;
  static constexpr int kTimePerPause = 16;

  Time paused_until_{};
  Time paid_at_{};  // when the pauses so far will have been made up for
};

}  // namespace sluice::core
