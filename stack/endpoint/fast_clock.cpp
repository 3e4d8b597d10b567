#include "stack/endpoint/fast_clock.hpp"

#include "base/clock.hpp"

namespace sluice {
namespace {

constexpr Duration kTrusted = 50us;
// The tick is measured over this long, so that a pause between the two halves of a reading matters little.
constexpr Duration kShortestBaseline = 20ms;
constexpr Duration kLongestBaseline = 10s;

}  // namespace

Time FastClock::read() {
  anchor_ = {steady_now(), ticks()};
  const Duration span = anchor_.time - baseline_.time;
  if (span >= kShortestBaseline) {
    if (span < kLongestBaseline && anchor_.ticks > baseline_.ticks) {
      tick_length_ =
          (static_cast<uint64_t>(span.count()) << kFractionBits) / (anchor_.ticks - baseline_.ticks);
      trusted_ticks_ =
          tick_length_ == 0 ? 0 : (static_cast<uint64_t>(kTrusted.count()) << kFractionBits) / tick_length_;
    }
    baseline_ = anchor_;
  }
  return latest_ = std::max(latest_, anchor_.time);
}

}  // namespace sluice
