#pragma once

// What operations are made of. Programs and Sluice's own stack use these same types.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

namespace sluice {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

// A peer's place in the endpoint's table. It stays valid for the life of the endpoint.
using PeerId = uint32_t;
inline constexpr PeerId kAnyPeer = std::numeric_limits<PeerId>::max();

// A message up to this size may leave before its receive is posted, and may be injected.
inline constexpr size_t kEagerLimit = 16 * 1024;
// A normal send up to this size completes without its receive, until 256 MiB of them are unreceived.
inline constexpr size_t kBufferedLimit = 64 * 1024;

enum class Status : uint8_t {
  kOk,
  kAgain,      // no room for a copy now: poll, then try again
  kNoMessage,  // a probe found nothing, or nothing was claimed under that context
  kTruncated,  // the message was longer than the buffer
  kCancelled,
  kPeerLost,    // silent past the timeout, dead, or at fault
  kPeerClosed,  // it said goodbye and receives no more
  kRefused,     // the target has no such region, or that is too small or does not allow the access
};

// What travels with a message's bytes.
struct Envelope {
  uint64_t tag = 0;
  uint64_t data = 0;
  bool has_data = false;
  bool untagged = false;  // such messages and receives match only each other
};

// Which messages a receive or a probe takes. Tag bits set in `ignore` match anything.
struct Selector {
  PeerId peer = kAnyPeer;
  uint64_t tag = 0;
  uint64_t ignore = 0;
  bool untagged = false;
};

// The caller's name for an operation. Both values come back unchanged in its completion.
struct Ticket {
  void* context = nullptr;
  uint64_t cookie = 0;
};

enum class SendMode : uint8_t {
  kNormal,     // completes when the buffer is free again
  kInject,     // at most kEagerLimit; the buffer is free on return, and there is no completion
  kArrived,    // completes when the peer's endpoint holds the message or has closed; without credit, as below
  kDelivered,  // completes when the peer has matched the message and holds all of it
};

struct Send {
  PeerId peer = 0;
  Bytes payload;
  Envelope envelope;
  Ticket ticket;
  SendMode mode = SendMode::kNormal;
};

struct MultiRecv;  // for the libfabric provider alone

struct Receive {
  Selector selector;
  MutableBytes buffer;
  Ticket ticket;
  MultiRecv* multi_recv = nullptr;
};

// Memory that peers may reach by one-sided operations.
struct Region {
  MutableBytes memory;
  uint64_t first_address = 0;  // what peers call its first byte
  bool readable = false;
  bool writable = false;
};

// For atomic operations. The values of both go on the wire.
enum class Datatype : uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat,
  kDouble
};

enum class Operator : uint8_t {
  kRead,
  kWrite,
  kMin,
  kMax,
  kSum,
  kProduct,
  kLogicalOr,
  kLogicalAnd,
  kLogicalXor,
  kBitOr,
  kBitAnd,
  kBitXor,
  // These take a second operand, and write where "that operand OP the target" holds.
  kSwapIfEqual,
  kSwapIfUnequal,
  kSwapIfLessOrEqual,
  kSwapIfLess,
  kSwapIfGreaterOrEqual,
  kSwapIfGreater,
  kSwapMasked,  // writes the bits that are set in the second operand
};

// Of the target of one atomic operation.
inline constexpr size_t kMaxAtomicSize = 4096;

// A one-sided operation on a peer's Region. It always gets a completion, once it has taken effect there.
// Those to one peer take effect in the order of their start.
struct Access {
  enum class Kind : uint8_t { kWrite, kRead, kAtomic };

  Kind kind = Kind::kWrite;
  PeerId peer = 0;
  uint64_t key = 0;
  uint64_t address = 0;
  // Each of these three is empty, or as long as the target.
  Bytes source;         // for a write, and an atomic other than Operator::kRead
  Bytes compare;        // for an atomic that compares
  MutableBytes result;  // for a read, and an atomic that fetches the earlier values
  // For an atomic: a whole number of elements, at most kMaxAtomicSize bytes.
  Operator op = Operator::kWrite;
  Datatype datatype = Datatype::kUint8;
  uint64_t data = 0;
  bool has_data = false;  // the target is told, and gets `data`
  bool inject = false;    // at most kEagerLimit; source and compare are free on return
  Ticket ticket;
};

struct MessageInfo {
  PeerId peer = kAnyPeer;
  Envelope envelope;
  uint64_t size = 0;  // as sent
};

struct Completion {
  Ticket ticket;
  Status status = Status::kOk;
  MessageInfo message;
  MutableBytes received;  // the part of a receive's buffer that was filled
  MultiRecv* multi_recv = nullptr;
};

}  // namespace sluice
