#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// What a PING may carry in place of padding. A receiver that knows none takes them for padding.
namespace sluice::wire {

// How an endpoint's process looks from its own host.
enum class ProcessState : uint8_t {
  kUnknown,
  kRunning,
  kInDebugger,
  kStopped,  // by a signal
  kAbsent,   // it has ended, or is on another host
};

// Where an end that hears nothing looks for a way, and asks the other end to look too.
enum class SearchScope : uint8_t {
  kNone,
  kPathsInUse,
  kAllPaths,
};

struct ControlMessage {
  enum class Type : uint8_t {
    kPadding,   // from here on
    kTraced,    // a debugger is attached to the sender
    kUntraced,  // no longer
    kQuestion,  // after the state of `subject`
    kAnswer,
    kChallenge,  // asks for a response with the same `subject`
    kResponse,
  };

  Type type = Type::kPadding;
  ProcessState state = ProcessState::kUnknown;  // of an answer
  SearchScope scope = SearchScope::kNone;       // of a challenge
  std::array<std::byte, 5> reserved{};
  uint64_t subject = 0;
};
static_assert(sizeof(ControlMessage) == 16);

// So many fit in the smallest packet, beside the longest selective ack.
inline constexpr size_t kMaxControlMessages = 16;

}  // namespace sluice::wire
