#pragma once

#include <cstddef>

namespace sluice::message {

struct Channel;

// What moves a channel's lanes: the network, shared memory, or a loop back to the endpoint itself.
class Transport {
 public:
  // The application has added a message. With `may_hold` it may wait for the next poll, to share a packet.
  virtual void on_send(Channel& channel, bool may_hold) = 0;
  // Room for the ordered lane's next bytes, in which they are as good as delivered after the next on_send().
  // Null if they are to wait in the outbox.
  virtual std::byte* reserve(Channel& /*channel*/, size_t /*size*/) { return nullptr; }
  // A receive or a probe names this peer, whose death must come to light even if nothing is sent to it.
  virtual void connect(Channel& channel) = 0;
  // The message engine has something to send, and is in the middle of a call: it must not be called back.
  virtual void wake(Channel& channel) = 0;
  // Whether credit that is due may wait to ride on a send. If so, the transport calls
  // MessageEngine::put_credit() at its next poll.
  virtual bool puts_credit_later(Channel& /*channel*/) { return false; }

 protected:
  ~Transport() = default;
};

}  // namespace sluice::message
