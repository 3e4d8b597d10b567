#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/time.hpp"

namespace sluice::core {

// Batches a run: sends to one peer in quick succession, with no poll between. A send waits to share a packet
// only on evidence that a send or a poll follows at once, since otherwise it waits for the progress thread.
//
// If the last runs were all of one length, this one is held up to that length. Failing that, a run that has
// begun is taken to go on. Each time that a send has waited long, it takes more evidence to hold the next.
class Batching {
 public:
  // Counts a send, and returns whether it should wait. `poll` changes whenever the application polls.
  bool on_send(uint32_t poll) {
    if (std::exchange(poll_, poll) != poll) end_run(std::exchange(sends_, 0));
    sends_++;
    const bool is_foreseen = repeats_ >= repeats_needed_ && sends_ <= last_run_;
    holding_ = is_foreseen ? sends_ > 1 && sends_ < last_run_ : sends_ > sent_alone();
    has_held_ |= holding_;
    return holding_;
  }

  void on_packet(Time now) {
    const Duration gap = now - std::exchange(last_packet_, now);
    const bool had_held = std::exchange(has_held_, holding_);
    if (gap <= (had_held ? kLate : kGap)) [[likely]]
      return;
    if (had_held) {
      wary_runs_ = kWaryRuns;
      repeats_ = 0;
      repeats_needed_ = static_cast<uint8_t>(std::min(2 * repeats_needed_, kMostRepeatsNeeded));
      sends_ = 0;
    } else if (sends_ > 1) {
      end_run(std::exchange(sends_, 1) - 1);
    }
  }

  uint32_t sends() const { return sends_; }
  bool is_holding() const { return holding_; }
  void release() { holding_ = false; }

 private:
  // Sends further apart than this are no run: the application computes between them.
  static constexpr Duration kGap = 20us;
  static constexpr Duration kLate = 50us;
  static constexpr uint16_t kWaryRuns = 1024;
  static constexpr int kMostRepeatsNeeded = 128;
  static constexpr uint32_t kSentAlone = 4;
  static constexpr uint32_t kSentAloneIfWary = 256;  // they take about as long as the shortest tick
  static constexpr uint32_t kLongRun = 16;

  uint32_t sent_alone() const {
    if (wary_runs_ > 0) return kSentAloneIfWary;
    return last_run_ > kLongRun ? 1 : kSentAlone;
  }

  void end_run(uint32_t sends) {
    if (sends < 2) return;
    const auto length = static_cast<uint16_t>(std::min<uint32_t>(sends, UINT16_MAX));
    repeats_ =
        std::exchange(last_run_, length) == length ? static_cast<uint8_t>(std::min(repeats_ + 1, 255)) : 0;
    if (wary_runs_ == 1) repeats_needed_ = 1;
    if (wary_runs_ > 0) wary_runs_--;
  }

  Time last_packet_{};
  uint32_t poll_ = 0;
  uint32_t sends_ = 0;
  uint16_t last_run_ = 0;
  uint16_t wary_runs_ = 0;
  uint8_t repeats_ = 0;  // of the last run's length
  uint8_t repeats_needed_ = 1;
  bool holding_ = false;
  bool has_held_ = false;  // a message that has not left yet
};

}  // namespace sluice::core
