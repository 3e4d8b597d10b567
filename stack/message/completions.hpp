#pragma once

#include "stack/message/operation.hpp"

namespace sluice::message {

// The way out for completions. A closing endpoint shuts it, as nobody is listening any more.
class Completions {
 public:
  explicit Completions(CompletionHandler& handler) : handler_(&handler) {}

  void sent(Ticket ticket, Status status, PeerId peer) {
    if (handler_) handler_->on_sent({.ticket = ticket, .status = status, .message = {.peer = peer}});
  }
  void received(const Completion& completion) {
    if (handler_) handler_->on_received(completion);
  }
  void failed(const Receive& receive, Status status) {
    received(
        {receive.ticket, status, {.peer = receive.selector.peer, .envelope = {.tag = receive.selector.tag}}});
  }
  void shut() { handler_ = nullptr; }

 private:
  CompletionHandler* handler_;
};

// What a receive will complete with once the message's bytes are in its buffer.
inline Completion outcome_of(const Receive& receive, const MessageInfo& message) {
  if (message.size > receive.buffer.size())
    return {receive.ticket, Status::kTruncated, message, receive.buffer};
  return {receive.ticket, Status::kOk, message, receive.buffer.first(message.size)};
}

}  // namespace sluice::message
