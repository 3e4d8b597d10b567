#pragma once

#include <algorithm>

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
    if (!handler_) return;
    if (completion.multi_recv) [[unlikely]]
      completion.multi_recv->open_parts--;
    handler_->on_received(completion);
  }
  void failed(const Receive& receive, Status status) {
    const Selector& wanted = receive.selector;
    received({receive.ticket,
              status,
              {wanted.peer, {.tag = wanted.tag, .untagged = wanted.untagged}},
              {},
              receive.multi_recv});
  }
  // For a receive that ends while it is posted.
  void withdrawn(const Receive& receive, Status status) {
    if (receive.multi_recv) {
      receive.multi_recv->ended = true;
      receive.multi_recv->open_parts++;
    }
    failed(receive, status);
  }
  void accessed(const Completion& completion) {
    if (handler_) handler_->on_accessed(completion);
  }
  void signalled(const Completion& completion) {
    if (handler_) handler_->on_signalled(completion);
  }
  void shut() { handler_ = nullptr; }

 private:
  CompletionHandler* handler_;
};

// What a receive will complete with once the message's bytes are in its buffer.
inline Completion outcome_of(const Receive& receive, const MessageInfo& message) {
  const bool fits = message.size <= receive.buffer.size();
  return {receive.ticket, fits ? Status::kOk : Status::kTruncated, message,
          fits ? receive.buffer.first(message.size) : receive.buffer, receive.multi_recv};
}

// Splits the part for one message off a multi-receive.
inline Receive split_off(Receive& receive, uint64_t size) {
  Receive part = receive;
  part.buffer = receive.buffer.first(std::min<uint64_t>(size, receive.buffer.size()));
  receive.buffer = receive.buffer.subspan(part.buffer.size());
  receive.multi_recv->open_parts++;
  receive.multi_recv->ended =
      receive.buffer.empty() || receive.buffer.size() < receive.multi_recv->least_room;
  return part;
}

}  // namespace sluice::message
