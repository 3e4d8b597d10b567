#pragma once

#include "sluice/types.hpp"
#include "stack/message/one_sided/atomics.hpp"

namespace sluice {

// Makes one receive take message after message, each into the next part of its buffer and with a completion
// of its own. The caller owns this, and keeps it until a completion finds it released.
struct MultiRecv {
  size_t least_room = 0;  // the receive ends once less than this is left, or nothing

  size_t open_parts = 0;
  bool ended = false;
  bool is_released() const { return ended && open_parts == 0; }
};

// Takes completions, from inside any call of the endpoint or from its progress thread. It must not call back
// in.
class CompletionHandler {
 public:
  virtual void on_sent(const Completion& completion) = 0;
  virtual void on_received(const Completion& completion) = 0;
  virtual void on_accessed(const Completion& /*completion*/) {}
  // A peer's access that carries data has taken effect here, on completion.received.
  virtual void on_signalled(const Completion& /*completion*/) {}

 protected:
  ~CompletionHandler() = default;
};

}  // namespace sluice
