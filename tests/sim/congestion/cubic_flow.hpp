#pragma once

#include "tests/sim/network.hpp"

namespace sluice::sim {

// Cross traffic: a TCP sender with CUBIC's window (RFC 9438), which slows down only for loss. It never runs
// out of data, and must outlive the network's run.
class CubicFlow {
 public:
  CubicFlow(Network& network, Host& towards) : network_(network), towards_(towards) {}

  void start() { send(); }
  void stop() { is_stopped_ = true; }

 private:
  void send();
  void on_ack();
  void on_loss(Time sent);

  Network& network_;
  Host& towards_;
  double window_ = 10;  // in packets, as are the next three
  double in_flight_ = 0;
  double before_loss_ = 0;  // zero during slow start
  double as_reno_ = 0;
  Time cut_at_{};
  Time last_leaves_{};
  bool is_stopped_ = false;
};

}  // namespace sluice::sim
