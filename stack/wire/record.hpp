#pragma once

#include <algorithm>
#include <cstdint>

#include "base/bytes.hpp"

// The ordered lane is a sequence of these records. One may span packets.
namespace sluice::wire {

enum class RecordType : uint8_t {
  kEager = 1,
  kRequest = 2,
  kGrant = 3,
  kCredit = 4,
  kBye = 5,
  kAccess = 6,
  kReply = 7,
  kData = 8,
  kPull = 9,
  kSurvey = 10,
};

inline constexpr uint8_t kHasData = 1;   // of an eager message, a request or an access
inline constexpr uint8_t kUntagged = 4;  // of an eager message or a request
inline constexpr uint8_t kFetch = 2;     // of an access: the reply is to hold the target's earlier bytes
inline constexpr uint8_t kRefused = 1;   // of a reply
inline constexpr uint8_t kStarved = 2;   // of a request or of data: the sender lacks credit
inline constexpr uint8_t kPulled = 1;    // of data: it answers a pull, and spends no credit
inline constexpr uint8_t kLast = 1;      // of a grant

inline constexpr size_t kMaxEagerSize = 16 * 1024;
inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMaxWholeSize = 64 * kKiB;  // of a message that needs no grant
inline constexpr size_t kMaxUnscheduled = 128 * kKiB;

// Followed by `size` bytes of message.
struct [[gnu::packed]] EagerRecord {
  RecordType type = RecordType::kEager;
  uint8_t flags = 0;
  uint16_t size = 0;
  uint64_t tag = 0;
  uint64_t data = 0;
};

// Announces a message. Its first bytes are unscheduled, and come in data records. The rest are granted.
struct [[gnu::packed]] RequestRecord {
  RecordType type = RecordType::kRequest;
  uint8_t flags = 0;
  uint16_t unscheduled_kib = 0;  // always 0 in version 1
  uint64_t tag = 0;
  uint64_t data = 0;
  uint64_t size = 0;
  uint64_t transfer = 0;
};

inline uint32_t unscheduled_size(uint16_t unscheduled_kib, uint64_t size) {
  return static_cast<uint32_t>(std::min<uint64_t>(unscheduled_kib * kKiB, size));
}
// Whether all of a message is unscheduled, so that it gets no grant.
inline bool is_whole(uint16_t unscheduled_kib, uint64_t size) {
  return unscheduled_kib > 0 && size <= unscheduled_kib * kKiB;
}

// Followed by the next `size` of a transfer's unscheduled bytes.
struct [[gnu::packed]] DataRecord {
  RecordType type = RecordType::kData;
  uint8_t flags = 0;
  uint16_t size = 0;
  uint32_t total = 0;  // of those bytes
  uint64_t transfer = 0;
};

// Asks for the unscheduled bytes of a matched message, if they still wait for credit.
struct [[gnu::packed]] PullRecord {
  RecordType type = RecordType::kPull;
  uint8_t flags = 0;
  uint16_t reserved = 0;
  uint64_t transfer = 0;
};

// Appends the transfer's next `size` bytes to the bulk lane that runs the other way.
struct [[gnu::packed]] GrantRecord {
  RecordType type = RecordType::kGrant;
  uint8_t flags = 0;
  uint16_t reserved = 0;
  uint32_t size = 0;
  uint64_t transfer = 0;
};

struct [[gnu::packed]] CreditRecord {
  RecordType type = RecordType::kCredit;
  uint8_t flags = 0;
  uint16_t reserved = 0;
  uint32_t amount = 0;
};

// Its sender holds all that it granted, and will match and send no more messages.
struct [[gnu::packed]] ByeRecord {
  RecordType type = RecordType::kBye;
  uint8_t flags = 0;
  uint16_t reserved = 0;
};

// One piece of a one-sided operation, followed by `size` bytes of operands.
struct [[gnu::packed]] AccessRecord {
  RecordType type = RecordType::kAccess;
  uint8_t flags = 0;
  uint16_t size = 0;
  uint8_t kind = 0;
  uint8_t op = 0;
  uint8_t datatype = 0;
  uint8_t reserved = 0;
  uint32_t length = 0;  // of the piece's target
  uint64_t key = 0;
  uint64_t address = 0;  // of the whole operation
  uint64_t total = 0;
  uint64_t offset = 0;  // of the piece in it
  uint64_t data = 0;
};

// Answers the oldest piece that has no answer yet. Followed by `size` fetched bytes.
struct [[gnu::packed]] ReplyRecord {
  RecordType type = RecordType::kReply;
  uint8_t flags = 0;
  uint16_t size = 0;
};

// Why an endpoint gives no report.
enum class Absence : uint8_t { kSilent, kStopped, kInDebugger, kEnded, kClosed, kLocal };

// What the ranks of a job tell each other of themselves, followed by `size` bytes. It spends no credit.
struct [[gnu::packed]] SurveyRecord {
  enum class Kind : uint8_t {
    kQuestion,  // asks for the reports of the endpoints whose ids follow
    kLookUp,    // asks how the processes of those look on the receiver's host
    kReport,    // of `subject`, in text
    kAbsence,   // of `subject`, in one byte
    kTrouble,   // a line for rank 0 to end with, which is as grave as `subject` says
  };

  RecordType type = RecordType::kSurvey;
  Kind kind = Kind::kQuestion;
  uint16_t size = 0;
  uint32_t survey = 0;  // a random number, which the answers repeat
  uint64_t subject = 0;
};

// Every record is at least this long, and this much of it gives its size.
inline constexpr size_t kRecordPrefixSize = 4;

// The size of the record that starts here, or 0 if it is none.
inline size_t record_size(const std::byte* prefix) {
  const size_t payload = load<uint16_t>(prefix + offsetof(EagerRecord, size));
  const auto with_payload = [&](size_t head) { return payload <= kMaxEagerSize ? head + payload : 0; };
  switch (load<RecordType>(prefix)) {
    case RecordType::kEager: return with_payload(sizeof(EagerRecord));
    case RecordType::kAccess: return with_payload(sizeof(AccessRecord));
    case RecordType::kReply: return with_payload(sizeof(ReplyRecord));
    case RecordType::kData: return with_payload(sizeof(DataRecord));
    case RecordType::kSurvey: return with_payload(sizeof(SurveyRecord));
    case RecordType::kPull: return sizeof(PullRecord);
    case RecordType::kRequest: return sizeof(RequestRecord);
    case RecordType::kGrant: return sizeof(GrantRecord);
    case RecordType::kCredit: return sizeof(CreditRecord);
    case RecordType::kBye: return sizeof(ByeRecord);
  }
  return 0;
}

}  // namespace sluice::wire
