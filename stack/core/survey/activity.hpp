#pragma once

#include <array>
#include <map>

#include "stack/message/message_engine.hpp"

namespace sluice::core {

// What the application does, and whom it waits for. Like a profiler it takes samples, so that messages pay
// nothing for it.
class Activity {
 public:
  // A prime, so that it keeps in step with no program's loop.
  static constexpr Duration kInterval = 47ms;

  // Shares of the last ten seconds.
  struct Recent {
    double waiting = 0;
    double computing = 0;
    std::map<PeerId, double> waiting_for;
  };

  void on_application_poll(bool moved) {
    has_polled_ = true;
    idle_polls_ = moved ? 0 : idle_polls_ + 1;
  }
  void on_background_work() { idle_polls_ = 0; }

  // `gap` is the time since the poll before this one.
  void sample(Time now, Duration gap, message::MessageEngine& engine);

  bool is_polling(Time now) const { return now - polled_at_ < kLongestPollGap; }
  // Since an operation started or a message came.
  Duration quiet(Time now, uint64_t operations) const {
    return operations == operations_ ? now - moved_at_ : Duration{};
  }
  Recent recent() const;
  Duration waited() const { return waits_ * kInterval; }
  static Duration waited_for(const message::Channel& channel) { return channel.times_awaited * kInterval; }

 private:
  static constexpr Duration kLongestPollGap = 250ms;
  // A sample is the peer that was waited for, kAnyPeer if that is unknown, or one of these.
  static constexpr PeerId kComputing = kAnyPeer - 1;
  static constexpr PeerId kCommunicating = kAnyPeer - 2;

  uint64_t idle_polls_ = 0;  // in a row
  bool has_polled_ = false;  // since the last sample
  Time polled_at_ = kLongAgo;
  Time moved_at_{};
  Time sampled_at_{};
  uint64_t operations_ = 0;
  uint64_t taken_ = 0;
  uint32_t waits_ = 0;
  std::array<PeerId, 10s / kInterval> samples_{};
};

}  // namespace sluice::core
