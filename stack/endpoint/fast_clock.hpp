#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.hpp"

namespace sluice {

// The monotonic clock, at a quarter of its cost on x86-64: between true readings some tens of microseconds
// apart, it counts the processor's ticks. So a counter that drifts or jumps misleads it by no more than that.
class FastClock {
 public:
  Time now() {
    const uint64_t elapsed = ticks() - anchor_.ticks;
    if (elapsed >= trusted_ticks_) [[unlikely]]
      return read();
    return latest_ = std::max(latest_, anchor_.time + Duration(elapsed * tick_length_ >> kFractionBits));
  }

 private:
  static constexpr int kFractionBits = 24;

  struct Reading {
    Time time{};
    uint64_t ticks = 0;
  };

  static uint64_t ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }

  [[gnu::noinline]] Time read();

  Reading anchor_;
  uint64_t trusted_ticks_ = 0;
  uint64_t tick_length_ = 0;  // in nanoseconds, fixed point
  Time latest_{};
  Reading baseline_;
};

}  // namespace sluice
