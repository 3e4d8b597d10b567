#pragma once

#include <vector>

#include "stack/core/peer/peer_table.hpp"
#include "stack/core/peer/stop_detector.hpp"

namespace sluice::core {

// Chooses which ranks of a silent peer's host to ask about it, as SWIM does: a few at a time, as they may be
// stopped too, and then the one that has answered.
class IndirectProbe {
 public:
  std::vector<PeerId> choose(PeerId subject, PeerTable& peers, Time now, const Config& config);

  // Returns whether to believe it. That the process is absent means nothing from a rank of another host.
  bool on_answer(PeerId from, bool shares_ip, wire::ProcessState state, Time now);

 private:
  Time answered_at_ = kLongAgo;
  PeerId answerer_ = kAnyPeer;
  uint32_t next_ = 0;
};

}  // namespace sluice::core
