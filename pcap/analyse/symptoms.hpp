#pragma once

#include <string_view>

#include "pcap/decode/decoder.hpp"

// What can be wrong, and where that arose.
namespace sluice::pcap {

enum class Origin : uint8_t { kSender, kTransit, kStranger, kUnknown, kCapture, kUnread };

// In the order of the report.
enum class Symptom : uint8_t {
  kUsnicMalformed,
  kMalformed,
  kDamagedBeforeChecksum,
  kDamaged,
  kBadChecksum,
  kBadHeaders,
  kUnanswered,
  kLost,
  kLostFurtherOn,
  kReordered,
  kDuplicated,
  kPause,
  kFragment,
  kForged,
  kForeign,
  kWildNumber,
  kUnproven,
  kDoubtfulNumber,
  kNoKey,
  kSnapped,
  kCutByTunnel,
  kShortDump,
  kOffloaded,
  kMirrored,
  kMerged,
  kMissedByCapture,
  kTooDeep,
  kUnknownLink,
  kTooManyFlows,
  kEncrypted,
  kUnknownEncapsulation,
};
inline constexpr size_t kSymptoms = static_cast<size_t>(Symptom::kUnknownEncapsulation) + 1;

struct Explanation {
  Origin origin;
  std::string_view what;  // follows a count; {} stands for the plural's s
  std::string_view why;
};

const Explanation& explain(Symptom symptom);
std::string_view name_of(Origin origin);

// What is wrong with a frame, judged by itself.
std::optional<Symptom> symptom_of(const Frame& frame);

}  // namespace sluice::pcap
