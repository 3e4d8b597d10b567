#pragma once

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
  kReply = 7
};

inline constexpr uint8_t kHasData = 1;   // of an eager message, a request or an access
inline constexpr uint8_t kUntagged = 4;  // of an eager message or a request
inline constexpr uint8_t kFetch = 2;     // of an access: the reply is to hold the target's earlier bytes
inline constexpr uint8_t kRefused = 1;   // of a reply
inline constexpr uint8_t kStarved = 2;   // of a request: the message would have gone eagerly, given credit
inline constexpr uint8_t kLast = 1;      // of a grant

inline constexpr size_t kMaxEagerSize = 16 * 1024;

// Followed by `size` bytes of message.
struct [[gnu::packed]] EagerRecord {
  RecordType type = RecordType::kEager;
  uint8_t flags = 0;
  uint16_t size = 0;
  uint64_t tag = 0;
  uint64_t data = 0;
};

// A message whose bytes wait at the sender.
struct [[gnu::packed]] RequestRecord {
  RecordType type = RecordType::kRequest;
  uint8_t flags = 0;
  uint16_t reserved = 0;
  uint64_t tag = 0;
  uint64_t data = 0;
  uint64_t size = 0;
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
    case RecordType::kRequest: return sizeof(RequestRecord);
    case RecordType::kGrant: return sizeof(GrantRecord);
    case RecordType::kCredit: return sizeof(CreditRecord);
    case RecordType::kBye: return sizeof(ByeRecord);
  }
  return 0;
}

}  // namespace sluice::wire
