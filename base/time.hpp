#pragma once

#include <chrono>

namespace sluice {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
// Since an origin that the caller chooses.
using Time = std::chrono::nanoseconds;

inline constexpr Time kNever = Time::max();
// Far enough from both ends that any timeout can be added to it.
inline constexpr Time kLongAgo = Time::min() / 2;

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline double ratio(Duration part, Duration whole) {
  return static_cast<double>(part.count()) / static_cast<double>(whole.count());
}
inline Duration scaled(Duration duration, double factor) {
  return Duration(static_cast<int64_t>(static_cast<double>(duration.count()) * factor));
}

}  // namespace sluice
