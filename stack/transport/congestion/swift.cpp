#include "stack/transport/congestion/swift.hpp"

#include <cmath>
#include <utility>

namespace sluice::transport {
namespace {

constexpr double kInitialPackets = 16;
constexpr double kMinPackets = 1.0 / 16;
constexpr double kMaxWindow = 2 << 20;

// The queue that a sender accepts is longer the smaller its window, which draws competing windows together.
constexpr Duration kBaseTarget = 25us;
constexpr Duration kScaledTarget = 200us;

// Stray loss is no sign of congestion. Loss behind a queue is, and so is heavy loss.
constexpr Duration kNoticeableQueue = 2us;
constexpr double kHeavyLoss = 0.04;
constexpr double kLossMemoryPackets = 256;
constexpr double kLossFactor = 0.7;

// No queue outlasts this while we send a packet a round trip or less: the route itself has become longer.
constexpr Duration kPinnedLimit = 1s;

Duration queue_target(double packets) {
  const auto scaled = static_cast<double>(kScaledTarget.count()) / std::sqrt(std::max(packets, 0.25));
  return kBaseTarget + Duration(static_cast<int64_t>(scaled));
}

}  // namespace

Swift::Swift(uint32_t packet_size, uint64_t first_number)
    : window_(kInitialPackets * packet_size),
      queue_target_(queue_target(kInitialPackets)),
      round_{.ends_with = first_number} {}

void Swift::pace(uint32_t size, Time now, const RoundTrip& round_trip) {
  const double round_trips = size / window_;
  paced_until_ =
      now + Duration(static_cast<int64_t>(round_trips * static_cast<double>(round_trip.smoothed().count())));
}

AckOutcome Swift::on_ack(const AckEvent& ack, const RoundTrip& round_trip) {
  const uint32_t packet_size = ack.packet_size;
  const RoundTripSample& sample = ack.sample;
  const bool tells =
      sample.uncertainty <= queue_target_ || sample.network > round_trip.minimum() + queue_target_;
  if (tells) round_.min_delay = std::min(round_.min_delay, sample.network);
  round_.acked += ack.packets;
  if (ack.newest < round_.ends_with) return {};

  const Round round = std::exchange(round_, Round{.ends_with = ack.next_number});
  // A sender that leaves its window unused is not what fills the queue.
  if (!round.limited) return {};
  const double factor = cut_factor(round, round_trip.minimum());
  // The round after a cut still shows the packets sent before it.
  const bool cut = factor < 1 && (!just_cut_ || window_ <= 2 * packet_size);
  just_cut_ = cut;
  if (cut) {
    window_ = std::max(window_ * factor, kMinPackets * packet_size);
    starting_ = false;
  } else if (factor == 1) {
    grow(round, packet_size);
  }
  // While hosts are away from their rings, only a queue keeps the port busy.
  queue_target_ = queue_target(window_ / packet_size) + round_trip.host_delay();

  pinned_since_ = window_ > kMinPackets * packet_size ? kNever : std::min(pinned_since_, ack.now);
  return {.window_was_cut = cut, .route_is_longer = pinned_since_ < ack.now - kPinnedLimit};
}

double Swift::cut_factor(const Round& round, Duration min_rtt) {
  const double packets = round.acked + round.lost;
  loss_share_ += (round.lost - loss_share_ * packets) / std::max(packets, kLossMemoryPackets);

  const bool blind = round.min_delay == kNever;
  const bool queueing = blind || round.min_delay > min_rtt + min_rtt / 2 + kNoticeableQueue;
  if (round.lost > 0 && (queueing || loss_share_ > kHeavyLoss)) return kLossFactor;
  if (blind || round.min_delay <= min_rtt + queue_target_) return 1;
  const Duration excess = round.min_delay - min_rtt - queue_target_;
  return std::max(
      0.5, 1 - 0.8 * static_cast<double>(excess.count()) / static_cast<double>(round.min_delay.count()));
}

// A step that grows with the root of the window keeps many small windows from overshooting together.
void Swift::grow(const Round& round, uint32_t packet_size) {
  const bool seen_clear = round.min_delay != kNever;
  const double step = starting_ && seen_clear ? window_ / 2 : std::sqrt(window_ * packet_size) / 8;
  window_ = std::min(window_ + step, kMaxWindow);
}

}  // namespace sluice::transport
