#pragma once

#include <utility>
#include <vector>

#include "base/packet_buffer.hpp"
#include "stack/security/handshake.hpp"
#include "stack/transport/liveness.hpp"
#include "stack/transport/path/path_set.hpp"

namespace sluice::core {

// Our HELLO or WELCOME until the peer has been heard, and where it goes: first to the best of the peer's
// addresses, then to all of them, each time from other ports.
class PendingHandshake {
 public:
  PendingHandshake(security::Handshake first, std::vector<transport::Candidate> to)
      : handshake(std::move(first)), candidates(std::move(to)) {}

  // It takes the place of our HELLO, which has crossed the peer's.
  void go_on_from(const PendingHandshake& hello) {
    liveness = hello.liveness;
    needed_at = hello.needed_at;
    gave_up_once = hello.gave_up_once;
  }

  // If there are no such ways, those that it had still stand.
  void aim_at(std::vector<transport::Candidate> ways) {
    if (ways.empty()) return;
    candidates = std::move(ways);
    left_ = std::min(left_, candidates.size());
  }

  void send_again() {
    if (left_ > 0) return;
    left_ = attempts_ == 0 ? std::min<size_t>(1, candidates.size()) : candidates.size();
    attempts_++;
  }

  // False if nothing is due.
  bool write(PacketBuffer& datagram, uint8_t source_ports, Time now) {
    if (left_ == 0) return false;
    const size_t index = (attempts_ == 1 ? 1 : candidates.size()) - left_--;
    copy_bytes(datagram.data, handshake.packet());
    datagram.size = static_cast<uint32_t>(handshake.packet().size());
    datagram.peer = candidates[index].remote;
    datagram.rail = candidates[index].rail;
    datagram.hints = liveness.is_overdue(now) ? PacketBuffer::kUnanswered : 0;
    // A first repeat mostly means a peer that computes.
    const unsigned trial = std::max(attempts_, 2U) - 2;
    datagram.source_port = candidates.size() == 1 ? static_cast<uint8_t>(trial % source_ports)
                                                  : transport::port_for_trial(trial + index, source_ports);
    return true;
  }

  security::Handshake handshake;
  std::vector<transport::Candidate> candidates;
  transport::Liveness liveness;
  Time needed_at{};  // when an operation last reached for the peer
  bool gave_up_once = false;

 private:
  size_t left_ = 0;  // of this attempt's packets
  unsigned attempts_ = 0;
};

}  // namespace sluice::core
