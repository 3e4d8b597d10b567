#pragma once

#include <cstdint>

#include "sluice/types.hpp"

namespace sluice::message {

// The life of a channel, which is the same over the network, through shared memory and to self. Each end
// sends a BYE record when it closes. The transport reports a disconnect when nothing can cross any more.
//
//   State          | we send BYE    | its BYE arrives | disconnect
//   ---------------+----------------+-----------------+-----------
//   kOpen          | kByeSent       | kByeReceived    | kLost
//   kByeSent       |                | kByesExchanged  | kLost
//   kByeReceived   | kByesExchanged |                 | kClosed
//   kByesExchanged |                |                 | kClosed
//
// kClosed and kLost are final. A transport connects on demand: until then records wait in an open channel.
class LifeCycle {
 public:
  enum class State : uint8_t { kOpen, kByeSent, kByeReceived, kByesExchanged, kClosed, kLost };

  void on_bye_sent() { state_ = is_open() ? kByeSent : kByesExchanged; }
  void on_bye_received() { state_ = is_open() ? kByeReceived : kByesExchanged; }
  void on_disconnect() { state_ = has_peer_closed() ? kClosed : kLost; }

  bool is_open() const { return state_ == kOpen; }
  // The peer takes new operations, and may send more records.
  bool is_peer_active() const { return is_open() || state_ == kByeSent; }
  bool has_peer_closed() const { return !is_peer_active() && !is_lost(); }
  // Nothing may follow our BYE, or a disconnect.
  bool may_send() const { return is_open() || state_ == kByeReceived; }
  bool is_disconnected() const { return state_ == kClosed || is_lost(); }
  bool is_lost() const { return state_ == kLost; }

  // What an operation that needs the peer gets.
  Status status() const {
    if (is_peer_active()) return Status::kOk;
    return is_lost() ? Status::kPeerLost : Status::kPeerClosed;
  }

 private:
  using enum State;

  State state_ = kOpen;
};

}  // namespace sluice::message
