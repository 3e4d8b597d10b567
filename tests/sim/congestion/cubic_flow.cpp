#include "tests/sim/congestion/cubic_flow.hpp"

#include <cmath>

namespace sluice::sim {
namespace {

constexpr double kBeta = 0.7;
constexpr double kC = 0.4;
constexpr double kRenoGrowth = 3 * (1 - kBeta) / (1 + kBeta);

}  // namespace

// A loss shows when the ack of the packet behind it would have come.
void CubicFlow::send() {
  for (; in_flight_ < window_ && !is_stopped_; in_flight_++) {
    const Time sent = network_.now();
    const std::optional<Time> leaves = network_.occupy_port(towards_, wire::kEthernetPacket);
    last_leaves_ = leaves.value_or(std::max(last_leaves_, sent));
    network_.at(last_leaves_ + 2 * network_.wire.delay, [this, sent, arrived = leaves.has_value()] {
      in_flight_--;
      arrived ? on_ack() : on_loss(sent);
      send();
    });
  }
}

void CubicFlow::on_ack() {
  if (before_loss_ == 0) {
    window_++;
    return;
  }
  const double past_plateau =
      to_seconds(network_.now() - cut_at_) - std::cbrt(before_loss_ * (1 - kBeta) / kC);
  as_reno_ += kRenoGrowth / window_;
  const double wanted = std::max(before_loss_ + kC * std::pow(past_plateau, 3), as_reno_);
  window_ += std::clamp(wanted - window_, 0.0, window_ / 2) / window_;
}

void CubicFlow::on_loss(Time sent) {
  if (sent < cut_at_) return;
  cut_at_ = network_.now();
  before_loss_ = window_;
  as_reno_ = window_ = std::max(kBeta * window_, 2.0);
}

}  // namespace sluice::sim
