#include "stack/transport/ack_tracker.hpp"

#include <utility>

namespace sluice::transport {

using wire::Header;

constexpr int kMostCounted = 16'384;

void AckTracker::on_packet(const Header& header, Arrival arrival, AckPolicy policy) {
  const uint64_t number = header.number;
  const bool opens_gap = number > seen_.end();
  const bool is_late = number < seen_.end();
  seen_.insert(number, std::min(cumulative_, number - std::min<uint64_t>(number, policy.lateness)));
  if (header.floor_distance != Header::kSaturated)
    cumulative_ = std::max(cumulative_, number - header.floor_distance);
  cumulative_ = seen_.first_missing_from(cumulative_);

  if (header.type == wire::PacketType::kAck) return;
  if (unreported_.size() == 0) unreported_ = {number, number};
  if (number >= unreported_.end) newest_ = arrival;
  unreported_ = {std::min(unreported_.begin, number), std::max(unreported_.end, number + 1)};
  if (is_late) late_end_ = std::max(late_end_, number + 1);
  unacked_ = std::min<uint16_t>(unacked_ + 1, kMostCounted);
  if (arrival.is_marked && unreported_marks_ < kMostCounted) unreported_marks_++;
  Duration delay = policy.max_delay;
  // Ordered bytes may end a message, and the answer to that should get the chance to carry the ack.
  if (unacked_ >= policy.max_unacked)
    delay = header.type == wire::PacketType::kOrdered ? kUntilNextPoll : 0ns;
  if (opens_gap || (is_late && cumulative_ == seen_.end()) || (header.flags & Header::kAckNow) != 0)
    delay = 0ns;
  due_ = std::min(due_, arrival.now + delay);
}

void AckTracker::write(Header& header, std::byte* sack, Time now) {
  header.ack = static_cast<uint32_t>(cumulative_);
  header.ack_delay = wire::to_ticks(now - newest_.now);
  header.ring_wait = wire::to_ticks(newest_.ring_wait);
  if (cumulative_ < seen_.end()) {
    header.sack_size = write_sack(sack);
  } else {
    unreported_ = {};
  }
  if (saw_duplicate_) header.flags |= Header::kSawDuplicate;
  if (newest_.is_timed) header.flags |= Header::kTimed;
  // The flag stands for all the packets of this ack. What that adds or leaves out counts towards the next.
  if (unacked_ > 0 && 2 * unreported_marks_ >= unacked_) [[unlikely]] {
    header.flags |= Header::kMarked;
    unreported_marks_ = static_cast<int16_t>(unreported_marks_ - unacked_);
  }
  saw_duplicate_ = false;
  unacked_ = 0;
  due_ = unreported_.size() > 0 ? now : kNever;
}

// It holds the newest words, as an ack of something newer is what gets a loss repaired. But packets of a slow
// route may lie further back, and those get an ack of their own first.
uint16_t AckTracker::write_sack(std::byte* sack) {
  constexpr uint64_t kWords = wire::SackView::kMaxWords;
  uint64_t last = (seen_.end() - 1) / 64;
  const Range news = std::exchange(unreported_, {});
  const uint64_t oldest = std::max(news.begin, cumulative_);
  if (oldest < news.end && oldest / 64 + kWords <= last) [[unlikely]] {
    const uint64_t newest_words = 64 * (last + 1 - kWords);
    last = std::min((std::max(late_end_, oldest + 1) - 1) / 64, oldest / 64 + kWords - 1);
    const uint64_t next =
        64 * (last + 1) < late_end_ ? 64 * (last + 1) : std::max(64 * (last + 1), newest_words);
    if (next < news.end) unreported_ = {next, news.end};
  }
  const uint64_t count = std::min(last - cumulative_ / 64 + 1, kWords);
  const uint64_t first = last + 1 - count;
  store(sack, first * 64);
  for (uint64_t i = 0; i < count; i++) store(sack + 8 + 8 * i, seen_.word_at((first + i) * 64));
  return static_cast<uint16_t>(8 + 8 * count);
}

}  // namespace sluice::transport
