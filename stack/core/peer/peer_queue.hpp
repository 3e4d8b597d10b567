#pragma once

#include <vector>

#include "stack/message/operation.hpp"

namespace sluice::core {

// A queue in which each peer stands at most once.
class PeerQueue {
 public:
  bool empty() const { return front_ == kEnd; }
  bool contains(PeerId peer) const { return peer < next_.size() && next_[peer] != kAbsent; }

  void push(PeerId peer) {
    if (peer >= next_.size()) admit(peer);
    if (next_[peer] != kAbsent) return;
    next_[peer] = kEnd;
    (empty() ? front_ : next_[back_]) = peer;
    back_ = peer;
  }

  PeerId pop() {
    const PeerId peer = front_;
    front_ = next_[peer];
    next_[peer] = kAbsent;
    return peer;
  }

 private:
  static constexpr PeerId kEnd = kAnyPeer;
  static constexpr PeerId kAbsent = kAnyPeer - 1;

  [[gnu::cold]] void admit(PeerId peer) { next_.resize(peer + 1, kAbsent); }

  std::vector<PeerId> next_;
  PeerId front_ = kEnd;
  PeerId back_ = kEnd;
};

}  // namespace sluice::core
