#pragma once

#include <cstdint>

#include "base/bytes.hpp"

// The ordered lane is a sequence of these records. One may span frames.
namespace sluice::wire {

enum class RecordType : uint8_t { kEager = 1, kRequest = 2, kGrant = 3, kCredit = 4, kBye = 5 };

inline constexpr uint8_t kHasData = 1;  // of an eager message or a request
inline constexpr uint8_t kStarved = 2;  // of a request: the message would have gone eagerly, given credit
inline constexpr uint8_t kLast = 1;     // of a grant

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

// Every record is at least this long, and this much of it gives its size.
inline constexpr size_t kRecordPrefixSize = 4;

// The size of the record that starts here, or 0 if it is none.
inline size_t record_size(const std::byte* prefix) {
  switch (load<RecordType>(prefix)) {
    case RecordType::kEager: {
      const size_t size = load<uint16_t>(prefix + offsetof(EagerRecord, size));
      return size <= kMaxEagerSize ? sizeof(EagerRecord) + size : 0;
    }
    case RecordType::kRequest: return sizeof(RequestRecord);
    case RecordType::kGrant: return sizeof(GrantRecord);
    case RecordType::kCredit: return sizeof(CreditRecord);
    case RecordType::kBye: return sizeof(ByeRecord);
  }
  return 0;
}

}  // namespace sluice::wire
