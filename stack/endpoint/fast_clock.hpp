#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.hpp"

namespace sluice {

struct ProcessorClocks {
  static Time time() { return steady_now(); }
  static uint64_t ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }
};

// The monotonic clock, at a quarter of its cost on x86-64: between true readings some tens of microseconds
// apart, it counts the processor's ticks. So a counter that drifts or jumps misleads it by no more than that.
template <class Clocks = ProcessorClocks>
class FastClock {
 public:
  Time now() {
    const uint64_t elapsed = Clocks::ticks() - anchor_.ticks;
    if (elapsed >= trusted_ticks_) [[unlikely]]
      return read();
    return latest_ = std::max(latest_, anchor_.time + Duration(elapsed * tick_length_ >> kFractionBits));
  }

 private:
  static constexpr int kFractionBits = 24;
  static constexpr Duration kTrusted = 50us;
  // The tick is measured over this long, between readings that no pause has split.
  static constexpr Duration kShortestBaseline = 20ms;
  static constexpr Duration kLongestBaseline = 10s;
  static constexpr uint64_t kMostTicksOfAReading = 100'000;

  struct Reading {
    Time time{};
    uint64_t ticks = 0;
  };

  [[gnu::noinline]] Time read() {
    // Ticks first: a pause between the two then uses up the time for which the anchor is trusted.
    anchor_.ticks = Clocks::ticks();
    anchor_.time = Clocks::time();
    if (anchor_.time - baseline_.time >= kShortestBaseline &&
        Clocks::ticks() - anchor_.ticks <= kMostTicksOfAReading) {
      measure_tick();
    }
    return latest_ = std::max(latest_, anchor_.time);
  }

  void measure_tick() {
    const auto fixed_point = [](Duration span) {
      return static_cast<uint64_t>(span.count()) << kFractionBits;
    };
    const Duration span = anchor_.time - baseline_.time;
    if (span < kLongestBaseline && anchor_.ticks > baseline_.ticks) {
      tick_length_ = fixed_point(span) / (anchor_.ticks - baseline_.ticks);
      trusted_ticks_ = tick_length_ == 0 ? 0 : fixed_point(kTrusted) / tick_length_;
    }
    baseline_ = anchor_;
  }

  Reading anchor_;
  uint64_t trusted_ticks_ = 0;
  uint64_t tick_length_ = 0;  // in nanoseconds, fixed point
  Time latest_{};
  Reading baseline_;
};

}  // namespace sluice
