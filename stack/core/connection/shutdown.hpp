#pragma once

#include "base/time.hpp"
#include "stack/message/channel.hpp"

namespace sluice::core {

// Decides when a closing endpoint may leave a peer.
class Shutdown {
 public:
  void on_packet(Time now) { heard_at_ = now; }

  // The peer has sent BYE, needs nothing more from us, and no longer asks for acks.
  bool has_left(const message::Channel& channel, Time now) const;

  Time heard_at() const { return heard_at_; }

  // `connected`: a HELLO or WELCOME has come from the peer.
  bool is_over(const message::Channel& channel, bool connected, Time now);

 private:
  Time heard_at_{};
  Time lingering_since_ = kNever;
};

}  // namespace sluice::core
