#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::core {

// Priority alone cannot put a short message ahead of a long transfer's packets that have left already, nor
// free the core that is busy with them. So the transfer pauses after a short message, for the answer and for
// those that follow. The pauses take a bounded share of its time.
class RightOfWay {
 public:
  static constexpr Duration kPause = 150us;
  static constexpr Duration kMostInARow = 600us;
  static constexpr int kTimePerPause = 16;

  void on_short_message(Time now) {
    const Duration longer = now + kPause - std::max(now, paused_until_);
    const Time paid_at = std::max(paid_at_, now) + longer * kTimePerPause;
    if (paid_at > now + kMostInARow * kTimePerPause) return;
    paid_at_ = paid_at;
    paused_until_ = now + kPause;
  }

  bool is_paused() const { return paused_until_ != Time{}; }
  Time deadline() const { return is_paused() ? paused_until_ : kNever; }
  void resume() { paused_until_ = {}; }

 private:
  Time paused_until_{};
  Time paid_at_{};  // when the pauses so far will have been made up for
};

}  // namespace sluice::core
