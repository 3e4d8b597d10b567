#pragma once

#include "base/time.hpp"
#include "stack/message/channel.hpp"

namespace sluice::core {

// Decides when a closing endpoint may leave a peer.
class Farewell {
 public:
  // `owes_ack`: the peer still waits for an ack of ours. `connected`: a HELLO or WELCOME has come from it.
  bool is_over(const message::Channel& channel, bool owes_ack, bool connected, Time now);

 private:
  Time lingering_since_ = kNever;
};

}  // namespace sluice::core
