#pragma once

#include <string>

#include "base/counters.hpp"
#include "base/ip/socket_address.hpp"
#include "base/time.hpp"
#include "stack/message/operation.hpp"
#include "stack/wire/record.hpp"

// What a replay finds.
namespace sluice::replay {

struct Message {
  SocketAddress from;
  SocketAddress to;
  Envelope envelope;
  bool is_rendezvous = false;
  uint64_t size = 0;      // as sent
  uint64_t received = 0;  // less if the receive's buffer was too short
  uint64_t digest = 0;    // of what was received
};

// What came to one endpoint's socket.
struct ReceiveStats {
  Counters counters;
  uint64_t messages = 0;
  uint64_t handshakes = 0;  // a key log cannot check their tags
  uint64_t keyless = 0;     // valid packets of connections that have no keys
  uint64_t mid_stream = 0;  // authentic packets of connections whose start the capture lacks
};

// Captured frames that reach no endpoint.
struct Skipped {
  uint64_t unrelated = 0;
  uint64_t snapped = 0;
  uint64_t too_long = 0;
};

class Listener {
 public:
  virtual void on_delivered(const Message& message) = 0;
  // A piece of a one-sided operation, and the answer to one. The digest is of the bytes that each carries.
  virtual void on_access(SocketAddress from, SocketAddress to, const wire::AccessRecord& access,
                         uint64_t digest) = 0;
  virtual void on_reply(SocketAddress from, SocketAddress to, const wire::ReplyRecord& reply,
                        uint64_t digest) = 0;
  // At the end: its request came, and only `received` of its bytes.
  virtual void on_unfinished(const Message& message, bool was_matched) = 0;
  // Something that is wrong with one direction of a connection.
  virtual void on_remark(SocketAddress from, SocketAddress to, std::string_view remark) = 0;

 protected:
  ~Listener() = default;
};

}  // namespace sluice::replay
