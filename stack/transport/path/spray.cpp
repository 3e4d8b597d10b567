#include "stack/transport/path/spray.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <tuple>
#include <utility>

namespace sluice::transport {
namespace {

// A slow port then holds up a connection for only a small share of the time.
constexpr int kRestPerExcess = 16;
constexpr int kRoundsOfRestAfterLoss = 16;
constexpr Duration kFirstRestWhenSilent = 50ms;
constexpr Duration kLongestRest = 1s;
constexpr uint8_t kMostStrikes = 12;

}  // namespace

Spray::Spray(uint8_t ports, uint8_t home, AckMark acked) : count_(ports), last_(home) {
  ports_[home] = {.acked = acked, .is_proven = true, .is_on_trial = false};
}

uint8_t Spray::pick(Duration round_trip, Time now) {
  used_at_ = now;
  enum Rank : uint8_t { kFree, kSlow, kMoving, kBad, kStuck, kUnproven };
  const auto rank_of = [&](const Port& port) {
    if (!port.is_proven) return std::pair(kUnproven, Time{});
    const bool is_free = port.sent_end <= port.acked.end;
    // On a long path, every port has runs on the way.
    if (!is_free && (port.is_on_trial || now - port.acked.at > 2 * round_trip))
      return std::pair(kStuck, -port.acked.at);
    if (port.rests_until <= now) return std::pair(is_free ? kFree : kMoving, Time{});
    // To shun every port that is a little slow would crowd the rest.
    if (is_free && !port.is_on_trial && !port.has_lost) return std::pair(kSlow, port.rests_until);
    return std::pair(kBad, port.is_on_trial ? port.rests_until : Time{});
  };
  const uint8_t previous = last_;
  auto best = std::pair(kUnproven, kNever);
  for (uint8_t step = 1; step <= count_ && best.first != kFree; step++) {
    const auto index = static_cast<uint8_t>((previous + step) % count_);
    if (const auto rank = rank_of(ports_[index]); rank < best) std::tie(best, last_) = std::pair(rank, index);
  }
  Port& port = ports_[last_];
  if (port.is_proven && port.rests_until <= now && !std::exchange(port.has_lost, false)) port.strikes = 0;
  return last_;
}

uint8_t Spray::pick_for_ack(Time now) {
  used_at_ = now;
  for (uint8_t step = 0; step < count_; step++) {
    last_for_ack_ = (last_for_ack_ + 1) % count_;
    if (ports_[last_for_ack_].is_proven) break;
  }
  return last_for_ack_;
}

std::optional<uint8_t> Spray::find_unproven(Time now) {
  Time next = kNever;
  for (uint8_t index = 0; index < count_; index++) {
    Port& port = ports_[index];
    if (port.is_proven) continue;
    if (port.rests_until <= now) {
      port.rests_until = now + strike(port, kFirstRestWhenSilent);
      return index;
    }
    next = std::min(next, port.rests_until);
  }
  next_challenge_ = next;
  return std::nullopt;
}

Duration Spray::strike(Port& port, Duration first_rest) {
  const uint8_t strikes = std::exchange(port.strikes, std::min<uint8_t>(port.strikes + 1, kMostStrikes));
  return std::min(first_rest * (1 << strikes), kLongestRest);
}

void Spray::check_overtaken(uint8_t port, uint64_t end) {
  static_assert(kMaxSourcePorts <= 32);
  overtaken_ |= 1U << port;
  for (uint8_t index = 0; index < count_; index++) {
    const Port& each = ports_[index];
    if (each.acked.end < each.sent_end && each.sent_end < end) overtaken_ |= 1U << index;
  }
}

std::optional<uint8_t> Spray::take_overtaken() {
  if (overtaken_ == 0) return std::nullopt;
  return std::countr_zero(std::exchange(overtaken_, overtaken_ & (overtaken_ - 1)));
}

void Spray::on_answered(uint8_t port, uint64_t number, Time now) {
  if (!ports_[port].is_proven) ports_[port] = {.acked = ports_[port].acked, .is_proven = true};
  ports_[port].acked.on_acked(number, now);
}

void Spray::on_slow(uint8_t port, Duration excess, Duration round_trip, Time now) {
  ports_[port].is_on_trial |= excess > round_trip;
  Time& until = ports_[port].rests_until;
  until = std::max(until, now + std::min(kRestPerExcess * excess, kLongestRest));
}

void Spray::on_lost(uint8_t port, uint64_t number, Duration round_trip, Time now) {
  Port& lossy = ports_[port];
  if (number + 1 == lossy.sent_end) lossy.sent_end = 0;
  if (std::exchange(lossy.has_lost, true)) return;
  lossy.rests_until = std::max(lossy.rests_until, now + strike(lossy, kRoundsOfRestAfterLoss * round_trip));
}

void Spray::on_silent(uint8_t port, Time now) {
  if (!std::exchange(ports_[port].is_proven, false)) return;
  ports_[port].rests_until = now + kFirstRestWhenSilent;
  next_challenge_ = std::min(next_challenge_, ports_[port].rests_until);
}

unsigned Spray::proven_ports() const {
  return static_cast<unsigned>(std::ranges::count(std::span(ports_).first(count_), true, &Port::is_proven));
}

}  // namespace sluice::transport
