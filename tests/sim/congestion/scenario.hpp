#pragma once

#include "tests/sim/network.hpp"

namespace sluice::sim {

// Some senders keep one receiver supplied with messages, through one port of the switch.
struct Scenario {
  enum class Cubic : uint8_t { kNone, kFirst, kLater, kLeaves };

  Wire wire;
  int senders = 1;
  Duration warm_up{};
  Duration measured{};
  size_t message = 1 << 20;
  Duration stagger{};      // between the starts of the senders
  double later_delay = 1;  // the wire's delay is multiplied by this after the warm-up
  Cubic cubic = Cubic::kNone;
  // In place of a steady stream, each sends one message alone, then all send one at once, and so on. Only the
  // second kind of phase is measured.
  bool in_phases = false;
  uint64_t seed = 1;
};

struct Score {
  double share = 0;     // of the port, in wire bytes
  double fairness = 0;  // Jain's index
  double resent = 0;    // of all packets, from the start
  // The 99th percentile of what queues add to a small message of one more host.
  Duration small_message_wait{};
  std::vector<double> share_over_time;  // from the start, in kSlices equal steps
};

inline constexpr int kSlices = 50;

Score play(const Scenario& scenario);

}  // namespace sluice::sim
