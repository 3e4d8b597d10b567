#pragma once

#include <cstdint>
#include <limits>

#include "base/bytes.hpp"

namespace sluice {

// A peer's place in the endpoint's table. It stays valid for the life of the endpoint.
using PeerId = uint32_t;
inline constexpr PeerId kAnyPeer = std::numeric_limits<PeerId>::max();

// A message up to this size is copied while there is room, so its send does not wait for a receive.
inline constexpr size_t kEagerLimit = 16 * 1024;

enum class Status : uint8_t {
  kOk,
  kAgain,      // no room for a copy now: poll, then try again
  kNoMessage,  // a probe found nothing, or nothing was claimed under that context
  kTruncated,  // the message was longer than the buffer
  kCancelled,
  kPeerLost,    // silent past the timeout, dead, or at fault
  kPeerClosed,  // it said goodbye and receives no more
};

// What travels with a message's bytes.
struct Envelope {
  uint64_t tag = 0;
  uint64_t data = 0;
  bool has_data = false;
};

// Which messages a receive or a probe takes. Tag bits set in `ignore` match anything.
struct Selector {
  PeerId peer = kAnyPeer;
  uint64_t tag = 0;
  uint64_t ignore = 0;
};

// The caller's name for an operation. Both values come back unchanged in its completion.
struct Ticket {
  void* context = nullptr;
  uint64_t cookie = 0;
};

enum class SendMode : uint8_t {
  kNormal,     // completes when the buffer is free again
  kInject,     // at most kEagerLimit; the buffer is free on return, and there is no completion
  kDelivered,  // completes when the peer has matched the message and holds all of it
};

struct Send {
  PeerId peer = 0;
  Bytes payload;
  Envelope envelope;
  Ticket ticket;
  SendMode mode = SendMode::kNormal;
};

struct Receive {
  Selector selector;
  MutableBytes buffer;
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
};

// Takes completions, from inside any call of the endpoint or from its keeper. It must not call back in.
class CompletionHandler {
 public:
  virtual void on_sent(const Completion& completion) = 0;
  virtual void on_received(const Completion& completion) = 0;

 protected:
  ~CompletionHandler() = default;
};

}  // namespace sluice
