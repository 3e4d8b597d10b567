#include "stack/transport/congestion/pacer.hpp"

#include <algorithm>
#include <utility>

namespace sluice::transport {
namespace {

constexpr double kGain = 1.1;
constexpr Duration kShortestGap = 20us;
// Smaller bursts would cost more system calls, and leave the end of a message to the progress thread.
constexpr double kBatch = 72 * 1024;
constexpr uint64_t kScrambler = 0x9e3779b97f4a7c15;
constexpr double kLongestBurst = 1 << 28;
// So a sender that only its progress thread polls makes up for the shortest tick.
constexpr Duration kMostLateness = 1500us;

}  // namespace

void Pacer::end_burst(uint32_t size, Time now, double window, const RoundTrip& round_trip) {
  // The first window is small, and would wait for a guess.
  if (!round_trip.known()) {
    left_in_burst_ = 0;
    return;
  }
  const Duration lateness =
      std::exchange(is_awaited_, false) ? std::min(now - next_burst_, kMostLateness) : Duration{};
  if (static_cast<double>(kSmallWindow * size) > window) {
    // A mean round trip would lag by many pauses. Their length varies, so that senders do not fall into step.
    const double dither =
        0.75 + static_cast<double>(static_cast<uint64_t>(now.count()) * kScrambler >> 56) / 512;
    next_burst_ = now + scaled(round_trip.latest(), dither * size / window);
    left_in_burst_ = 0;
    return;
  }
  const auto bytes_in = [&](Duration time) {
    return kGain * window * ratio(time, round_trip.smoothed() + 1ns);
  };
  const double burst = std::max({bytes_in(kShortestGap), std::min(window, kBatch)});
  // A burst that was not awaited has taken its time already.
  next_burst_ =
      std::max(next_burst_ + lateness + scaled(round_trip.smoothed(), burst / (kGain * window)), now);
  left_in_burst_ += static_cast<int32_t>(std::min(burst + bytes_in(lateness), kLongestBurst));
}

}  // namespace sluice::transport
