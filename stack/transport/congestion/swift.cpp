#include "stack/transport/congestion/swift.hpp"

#include <cmath>
#include <utility>

namespace sluice::transport {
namespace {

constexpr float kInitialPackets = 16;
constexpr float kMinPackets = 1.0F / 16;
constexpr float kMaxWindow = 96.0F * 1024 * 1024;
// So many bytes in flight can fill a queue, even if the window is larger still.
constexpr uint32_t kBulk = 1 << 20;

// The queue that a sender accepts is longer the smaller its window, which draws competing windows together.
constexpr Duration kBaseTarget = 10us;
constexpr Duration kScaledTarget = 40us;

// Stray loss is no sign of congestion. Loss behind a queue is, in a switch or at the peer, and so is heavy
// loss.
constexpr Duration kNoticeableQueue = 2us;
constexpr Duration kSureQueue = 1ms;
constexpr Duration kFillsARing = 200us;
constexpr float kHeavyLoss = 0.04F;
constexpr float kLossMemoryPackets = 256;
constexpr float kForgotten = 1e-4F;  // a share of losses or marks
constexpr float kLossFactor = 0.7F;

constexpr float kLeastStep = 1.0F / 8;  // packets a round
// After so many rounds without a cut, the window may double in each.
constexpr int kCalm = 16;
// In a cluster, windows below a packet answer marks slowly, and leave the queue empty meanwhile. That is no
// free room.
constexpr int8_t kCalmAfterMarks = -48;

Duration queue_target(float packets) {
  const float inverse = 1 / std::max(packets, 0.25F);
  return kBaseTarget + scaled(kScaledTarget, std::sqrt(inverse) + inverse);
}

float delay_factor(Duration delay, Duration limit) {
  return delay == kNever || delay <= limit ? 1 : std::max(0.5F, 1 - 0.8F * share(delay - limit, delay));
}

}  // namespace

Swift::Swift(uint32_t packet_size, uint64_t first_number)
    : packet_size_(static_cast<float>(packet_size)),
      window_(kInitialPackets * packet_size_),
      calm_rounds_(kCalm),
      target_(queue_target(kInitialPackets)),
      round_{.ends_with = first_number} {}

DelayBounds Swift::bounds(const RoundTrip& round_trip) const {
  const Duration minimum = round_trip.minimum();
  const Duration base = foreign_.base(minimum);
  return {minimum, base, minimum + target_ + foreign_.noise(), base + foreign_.allowance(minimum) + target_};
}

AckOutcome Swift::on_ack(const AckEvent& ack, const RoundTrip& round_trip) {
  const RoundTripSample& sample = ack.sample;
  const Duration base = foreign_.base(round_trip.minimum());
  const Duration queue = sample.network - base;
  if (sample.uncertainty <= target_ || queue > target_) {
    round_.delay = std::min(round_.delay, std::max(sample.network, round_trip.minimum()));
    if (round_.limited && gain_ > 0) grow_fast(ack, round_trip);
  }
  foreign_.on_ack(ack.now, ack.packets, ack.first_sent, ack.now - sample.total - sample.ring_wait);
  round_.acked += ack.packets;
  if (ack.is_marked) round_.marked += ack.packets;
  if (round_.lost > 0) [[unlikely]] {
    const Duration noticeable =
        std::min(base / 2, kSureQueue) + kNoticeableQueue + ack.send_time + foreign_.noise() / 2;
    round_.lost_behind_queue |= queue > noticeable || sample.ring_wait > kFillsARing;
  }
  return ack.newest < round_.ends_with ? AckOutcome{} : end_round(ack, round_trip);
}

AckOutcome Swift::end_round(const AckEvent& ack, const RoundTrip& round_trip) {
  const Round round = std::exchange(round_, Round{.ends_with = ack.next_number});
  const bool is_in_use = round.limited || 4 * static_cast<float>(round.most_in_flight) >= window_;
  if (is_in_use) restart_.on_use(ack.now, round_trip);
  restart_.on_round();
  foreign_.on_round(round.delay, round.acked);
  drain_.observe(round, bounds(round_trip), ack.now);
  if (round.lost + round.marked > 0 || loss_share_ + marked_share_ > kForgotten) [[unlikely]] {
    const auto packets = static_cast<float>(round.acked + round.lost);
    loss_share_ +=
        (static_cast<float>(round.lost) - loss_share_ * packets) / std::max(packets, kLossMemoryPackets);
    marked_share_ += (static_cast<float>(round.marked) / packets - marked_share_) / 4;
  }
  // A sender that leaves its window unused is not what fills the queue.
  const bool has_news = round.limited || (is_in_use && round.most_in_flight > kBulk) ||
                        round.lost + round.marked > 0 || drain_.is_on();
  return has_news ? judge(round, ack, round_trip) : AckOutcome{};
}

AckOutcome Swift::judge(const Round& round, const AckEvent& ack, const RoundTrip& round_trip) {
  gain_ = 0;
  packet_size_ = static_cast<float>(ack.packet_size);
  // While hosts are away from their rings, only a queue keeps the port busy.
  target_ = queue_target(window_ / packet_size_) + round_trip.host_delay() + ack.send_time;
  const Situation now{round, round_trip, ack, bounds(round_trip)};
  const float factor = congestion_factor(now);
  const bool was_cut = factor < 1 && on_congestion(factor, now);
  if (drain_.is_on()) return go_on_draining(now);
  if (const auto start = drain_.checks_base(round, now.bounds, window_, !restart_.is_recent(), ack.now)) {
    begin_drain(*start, now);
    return {.window_was_cut = was_cut, .began_drain = true};
  }
  if (factor < 1 || (!round.limited && round.most_in_flight <= kBulk)) return {.window_was_cut = was_cut};
  return on_delay(now);
}

// For ECN marks and loss, which unlike delay leave no doubt.
float Swift::congestion_factor(const Situation& now) const {
  const Round& round = now.round;
  // A cut need take little more than the queue. A shallow buffer on a long path then costs little.
  const float unqueued = round.delay == kNever ? 0 : share(now.bounds.base, round.delay);
  float factor = 1;
  if (round.marked > 0) {
    // As DCTCP, which goes on growing meanwhile. Small windows answer late, so sharp cuts would make them
    // swing.
    const float packets = window_ / packet_size_;
    const float sharpness = (1 + std::min(packets / kInitialPackets, 1.0F)) / 4;
    factor =
        std::min(std::max(1 - marked_share_ * sharpness + kLeastStep / packets, 0.9F * unqueued), 0.999F);
  }
  if (round.lost > 0 && (round.lost_behind_queue || round.delay == kNever || loss_share_ > kHeavyLoss)) {
    // A large window has grown by more than that since these packets left.
    const float offered =
        std::max(static_cast<float>(round.acked + round.lost),
                 round.most_in_flight > kBulk ? static_cast<float>(round.most_in_flight) / packet_size_ : 0);
    const float delivered = static_cast<float>(round.acked) / offered;
    factor = std::min(factor, std::clamp(unqueued, kLossFactor, 0.95F) * std::max(delivered, 0.5F));
  }
  return factor;
}

// Returns whether the window was cut.
bool Swift::on_congestion(float factor, const Situation& now) {
  drain_.on_congestion(factor, now.round, now.bounds);
  if (drain_.is_on()) {
    cut_number_ = now.ack.next_number;
    return false;
  }
  // A few small messages must not cost the next large one its first window.
  const float least = now.round.limited ? packet_size_ : kInitialPackets * packet_size_;
  const auto in_use = static_cast<float>(now.round.most_in_flight);
  if (!now.round.limited && std::min(window_, in_use) * factor < least) {
    return std::exchange(window_, std::min(window_, least)) > least;
  }
  window_ = std::min(window_, std::max(in_use, least));
  if (now.round.lost > 0) restart_.on_loss(window_ * factor);
  cut(std::min(factor, delay_factor(now.round.delay, now.bounds.limit)), now);
  return true;
}

AckOutcome Swift::on_delay(const Situation& now) {
  const Duration delay = now.round.delay;
  if (delay != kNever)
    restart_.set_pipe(window_ * std::min(share(now.bounds.base + now.ack.send_time, delay), 1.0F));
  // The round after a cut still shows the packets sent before it.
  const bool shows_old_window = std::exchange(just_cut_, false) && window_ > 2 * packet_size_;
  if (delay == kNever || delay <= now.bounds.limit) {
    grow(now);
    return {};
  }
  if (shows_old_window) return {};
  window_ = std::min(window_, std::max(static_cast<float>(now.round.most_in_flight), packet_size_));
  const bool shares_foreign_queue = now.bounds.limit - now.bounds.base - foreign_.noise() > 2 * target_;
  const bool is_smallest = window_ <= kMinPackets * packet_size_;
  if (const auto start = drain_.doubts_cuts(delay, window_, is_smallest, shares_foreign_queue)) {
    begin_drain(*start, now);
    return {.began_drain = true};
  }
  cut(delay_factor(delay, now.bounds.limit), now);
  return {.window_was_cut = true};
}

void Swift::cut(float factor, const Situation& now) {
  calm_rounds_ = now.round.marked > 0 && now.bounds.base < kSureQueue ? kCalmAfterMarks
                                                                      : std::min<int8_t>(calm_rounds_, 0);
  just_cut_ = true;
  cut_number_ = now.ack.next_number;
  window_ = std::max(window_ * factor, kMinPackets * packet_size_);
  restart_.limit_pipe(window_ * share(now.bounds.base + now.ack.send_time, now.round_trip.smoothed()));
}

// A step that grows with the root of the window keeps many small windows from overshooting together. Faster
// growth needs calm, as a shallow buffer overflows before the delay shows it.
void Swift::grow(const Situation& now) {
  const Round& round = now.round;
  if (round.limited && window_ <= 2 * static_cast<float>(round.most_in_flight)) {
    calm_rounds_ = static_cast<int8_t>(std::min(calm_rounds_ + 1, kCalm));
    if (round.delay != kNever) gain_ = std::exp2(static_cast<float>(calm_rounds_ - kCalm) / 2);
    const float step = kLeastStep * std::max(std::sqrt(window_ * packet_size_), packet_size_);
    window_ = std::min(window_ + step, kMaxWindow);
  }
  // After a stall, one packet finds the queue empty although the window is too large.
  drain_.on_clear_round(window_ * std::min(share(now.bounds.limit, now.round_trip.smoothed()), 1.0F));
}

// It also needs an empty queue, or room in the allowance for foreign delay. Each ack looks anew.
void Swift::grow_fast(const AckEvent& ack, const RoundTrip& round_trip) {
  const Duration usual = round_trip.smoothed() - ack.send_time;
  const Duration queue = usual - foreign_.base(round_trip.minimum());
  const Duration allowance = foreign_.allowance(round_trip.minimum());
  // Samples scatter where routes differ. At the start they may also hold jitter that has yet to be measured.
  const Duration jitter = cut_number_ == 0 ? round_trip.minimum() - target_ : Duration{};
  const Duration unclear = (std::max(allowance, jitter) + (ack.routes_differ ? 2 : 1) * target_) / 4;
  const float most = queue < unclear ? 1 : share(std::max(allowance - queue, 0ns), usual) / 2;
  window_ =
      std::min(window_ + std::min(gain_, most) * static_cast<float>(ack.packets) * packet_size_, kMaxWindow);
}

void Swift::begin_drain(Drain::Start start, const Situation& now) {
  drain_.begin(window_, start.window_if_foreign, now.ack.now);
  drain_to(std::min(window_, static_cast<float>(now.round.most_in_flight)) * start.factor);
}

AckOutcome Swift::go_on_draining(const Situation& now) {
  const Drain::Step step = drain_.on_round(now.round.delay, now.bounds, foreign_, window_, now.ack.now);
  if (drain_.is_on()) {
    drain_to(step.window);
    return {};
  }
  window_ = std::max(step.window, kMinPackets * packet_size_);
  just_cut_ = false;
  if (step.found_more) calm_rounds_ = kCalm;
  return {.least_round_trip = step.least_round_trip};
}

// One packet a round trip still goes on measuring.
void Swift::drain_to(float window) { window_ = std::max(window, std::min(window_, packet_size_)); }

void Swift::restart(uint64_t in_flight, Time now, const RoundTrip& round_trip) {
  // A peer that is slow to ack has left the window in use, and so has the pause that a tiny one stands for.
  if (4 * static_cast<float>(in_flight) >= window_ || (round_.limited && window_ < packet_size_))
    return restart_.on_use(now, round_trip);
  const float before = std::max(drain_.on_pause(window_), kMinPackets * packet_size_);
  window_ = restart_.restart(before, kInitialPackets * packet_size_, now, round_trip);
  if (window_ == before) return;
  calm_rounds_ = kCalm;
  gain_ = 1;
}

}  // namespace sluice::transport
