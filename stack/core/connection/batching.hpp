#pragma once

#include <cstdint>
#include <utility>

#include "base/time.hpp"

namespace sluice::core {

// Batches a run: sends to one peer in quick succession, with no poll between. The first few leave alone, as
// the application may compute next. Later ones wait to share a packet.
class Batching {
 public:
  // Counts a send, and returns whether it should wait. `poll` changes whenever the application polls.
  bool on_send(uint64_t poll) {
    if (std::exchange(poll_, poll) != poll) {
      follows_long_run_ = sends_ > kLong;
      sends_ = 0;
    }
    return holding_ = ++sends_ > (follows_long_run_ ? 1 : kSentAlone);
  }

  void on_packet(Time now) {
    if (now - std::exchange(last_packet_, now) > kGap && !holding_ && sends_ > 1) sends_ = 1;
  }

  bool is_holding() const { return holding_; }
  void release() { holding_ = false; }

 private:
  static constexpr uint32_t kSentAlone = 4;
  static constexpr uint32_t kLong = 16;
  // Sends further apart than this are no run: the application computes between them.
  static constexpr Duration kGap = 20us;

  uint64_t poll_ = 0;
  Time last_packet_{};
  uint32_t sends_ = 0;
  bool follows_long_run_ = false;  // so this one is likely to be long too
  bool holding_ = false;
};

}  // namespace sluice::core
