#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "base/ip/socket_address.hpp"

namespace sluice::udp {

// Finds the peer, if there is one, with which nearly all datagrams are exchanged.
class PartnerChoice {
 public:
  static constexpr int kLeadToWin = 256;
  static constexpr int kMostLead = 1024;
  static constexpr int kWeightOfOthers = 32;

  std::optional<SocketAddress> partner() const { return has_won_ ? std::optional(candidate_) : std::nullopt; }

  // Returns whether partner() has changed.
  bool on_datagram(SocketAddress peer) {
    if (peer == candidate_) [[likely]] {
      lead_ = std::min(lead_ + 1, kMostLead);
      return lead_ >= kLeadToWin && !std::exchange(has_won_, true);
    }
    lead_ -= kWeightOfOthers;
    if (lead_ > 0) return false;
    candidate_ = peer;
    lead_ = 1;
    return std::exchange(has_won_, false);
  }

 private:
  SocketAddress candidate_;
  int lead_ = 0;
  bool has_won_ = false;
};

}  // namespace sluice::udp
