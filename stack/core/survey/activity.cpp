#include "stack/core/survey/activity.hpp"

#include <algorithm>
#include <utility>

namespace sluice::core {
namespace {

// One or two may be a test between two stretches of computing.
constexpr uint64_t kPollsOfAWait = 3;
// An application that communicates polls far more often.
constexpr Duration kGapOfComputing = 100us;

}  // namespace

void Activity::sample(Time now, Duration gap, message::MessageEngine& engine) {
  const uint64_t operations = engine.operations();
  if (std::exchange(operations_, operations) != operations) moved_at_ = now;
  const bool has_polled = std::exchange(has_polled_, false);
  if (has_polled) polled_at_ = now;
  const bool waits = has_polled && idle_polls_ >= kPollsOfAWait;
  const PeerId sample = waits                                  ? engine.awaited_peer()
                        : !has_polled || gap > kGapOfComputing ? kComputing
                                                               : kCommunicating;
  // An endpoint at rest is polled seldom, and its sample then stands for all that were missed.
  const auto count = static_cast<uint32_t>((now - std::exchange(sampled_at_, now)) / kInterval);
  // Start-up says nothing of the program.
  if (operations == 0) return;
  for (uint32_t i = 0; i < count; i++) samples_[taken_++ % samples_.size()] = sample;
  if (waits) waits_ += count;
  if (sample < kCommunicating) engine.channel(sample).times_awaited += count;
}

Activity::Recent Activity::recent() const {
  Recent recent;
  const size_t count = std::min<uint64_t>(taken_, samples_.size());
  for (const PeerId sample : std::span(samples_).first(count)) {
    const double share = 1 / static_cast<double>(count);
    if (sample != kCommunicating) (sample == kComputing ? recent.computing : recent.waiting) += share;
    if (sample < kCommunicating) recent.waiting_for[sample] += share;
  }
  return recent;
}

}  // namespace sluice::core
