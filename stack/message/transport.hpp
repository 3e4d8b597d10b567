#pragma once

#include "base/bytes.hpp"

namespace sluice::message {

struct Channel;

// What moves a channel's lanes: the network, shared memory, or a loop back to the endpoint itself.
class Transport {
 public:
  // The application has added a message. With `may_hold` it may wait for the next poll, to share a packet.
  virtual void on_send(Channel& channel, bool may_hold) = 0;
  // Room for the ordered lane's next bytes, between those two sizes, which the caller then fills. They are as
  // good as delivered after the next on_send() or wake(). Empty if they are to wait in the outbox.
  virtual MutableBytes reserve(Channel& /*channel*/, size_t /*least*/, size_t /*most*/) { return {}; }
  // How much of a large message is worth sending before a grant can come, in whole KiB. It is not all.
  virtual size_t unscheduled_part(size_t /*size*/) const { return 0; }
  // A receive or a probe names this peer, whose death must come to light even if nothing is sent to it.
  virtual void connect(Channel& channel) = 0;
  // The message engine has something to send, and is in the middle of a call: it must not be called back.
  virtual void wake(Channel& channel) = 0;
  // Whether credit that is due may wait to ride on a send. If so, the transport calls
  // MessageEngine::put_urgent_credit() at its next poll.
  virtual bool puts_credit_later(Channel& /*channel*/) { return false; }

 protected:
  ~Transport() = default;
};

}  // namespace sluice::message
