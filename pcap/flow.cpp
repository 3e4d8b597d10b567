#include "pcap/flow.hpp"

#include <utility>

#include "stack/wire/crc32c.hpp"

namespace sluice::pcap {
namespace {

constexpr uint64_t kFar = 1 << 20;
// After this many far numbers in a row, it is the capture that has a hole.
constexpr unsigned kFarBeforeRestart = 4;

}  // namespace

void FlowCounts::operator+=(const FlowCounts& other) {
#define SLUICE_ADD(name) name += other.name;
  SLUICE_FLOW_COUNTS(SLUICE_ADD)
#undef SLUICE_ADD
}

double FlowCounts::loss_share() const {
  return static_cast<double>(casualties()) /
         static_cast<double>(std::max({frames, casualties(), uint64_t{1}}));
}

void Flow::merge(Flow other) {
  // Frames that overtake one another make two pieces overlap a little.
  const Range shared{std::max(numbers.begin, other.numbers.begin), std::min(numbers.end, other.numbers.end)};
  if (shared.end <= shared.begin || 2 * shared.size() < std::min(numbers.size(), other.numbers.size())) {
    counts += other.counts;
    round_trips.add(other.round_trips);
    timeline.add(std::move(other.timeline));
  } else {
#define SLUICE_KEEP_LARGER(name) counts.name = std::max(counts.name, other.counts.name);
    SLUICE_FLOW_COUNTS(SLUICE_KEEP_LARGER)
#undef SLUICE_KEEP_LARGER
    // The place nearest the sender sees the whole round trip.
    if (other.round_trips.quantile(0.5) > round_trips.quantile(0.5)) {
      round_trips = std::move(other.round_trips);
      timeline = std::move(other.timeline);
    }
  }
  numbers = {std::min(numbers.begin, other.numbers.begin), std::max(numbers.end, other.numbers.end)};
}

void FlowTracker::Lane::add(const wire::Header& header) {
  const size_t overhead = wire::kOverhead + header.sack_size;
  if (header.length <= overhead) return;
  const size_t size = header.length - overhead;
  // Far from 0, so that an offset before the first one seen is still a smaller number.
  if (!std::exchange(started, true)) end = (uint64_t{1} << 32) + header.offset;
  const uint64_t new_end = std::max(end, wire::widen(header.offset, end) + size);
  unseen += static_cast<int64_t>(new_end - end - size);
  end = new_end;
}

void FlowTracker::pair_with(FlowTracker& reverse) {
  if (reverse.reverse_ != nullptr) return;
  reverse_ = &reverse;
  reverse.reverse_ = this;
}

bool FlowTracker::is_near(uint64_t number) {
  const uint64_t end = seen_ ? seen_->end() : number;
  if (number > UINT64_MAX / 2) return false;
  if (std::max(number, end) - std::min(number, end) >= kFar) {
    if (++far_in_a_row_ < kFarBeforeRestart) return false;
    seen_.reset();
  }
  far_in_a_row_ = 0;
  return true;
}

// False for a duplicate.
bool FlowTracker::take_number(uint64_t number) {
  Range& numbers = flow_.numbers;
  if (!seen_) {
    numbers.begin = saw_greeting_ && number < 64 ? 0 : number;
    seen_.emplace(numbers.begin);
  }
  if (!seen_->is_fresh(number)) {
    flow_.counts.duplicated++;
    return false;
  }
  if (number > seen_->end()) {
    gaps_ += number - seen_->end();
    if (!first_gap_) first_gap_ = seen_->end();
  } else if (number < seen_->end()) {
    flow_.counts.reordered++;
    if (number >= numbers.begin && gaps_ > 0) gaps_--;
    if (gaps_ == 0) first_gap_.reset();
  }
  seen_->insert(number);
  numbers.end = seen_->end();
  return true;
}

void FlowTracker::count(size_t bytes, bool is_resend, Time time) {
  flow_.counts.frames++;
  flow_.counts.bytes += bytes;
  flow_.counts.resent += is_resend;
  if (keeps_timeline_) flow_.timeline.add(time, {.frames = 1, .bytes = bytes, .resends = is_resend});
}

bool FlowTracker::on_frame(const wire::Header& header, wire::SackView sack, Time time) {
  if (!is_near(header.number)) return false;
  if (!take_number(header.number)) return true;
  const bool is_resend = (header.flags & wire::Header::kResend) != 0;
  count(header.length, is_resend, time);
  if (wire::carries_data(header.type)) lanes_[static_cast<size_t>(wire::lane_of(header.type))].add(header);
  if (header.type != wire::FrameType::kAck && (!timed_ || is_resend)) timed_ = {header.number, time};
  if (reverse_ != nullptr) reverse_->on_ack(header.ack, sack, time);
  return true;
}

// Its number cannot be trusted, so it leaves a gap; but only one, however often it is seen.
void FlowTracker::on_damaged(Bytes frame) {
  flow_.counts.damaged++;
  const uint32_t crc = wire::crc32c(frame);
  gaps_from_damage_ += std::exchange(last_damaged_, crc) != crc;
}

void FlowTracker::on_ack(uint32_t ack, wire::SackView sack, Time time) {
  acked_ = wire::widen(ack, flow_.numbers.end);
  if (!timed_) return;
  if (acked_ > timed_->number || sack.contains(timed_->number)) {
    const Duration round_trip = std::max(time - timed_->time, Duration{});
    flow_.round_trips.add(round_trip);
    if (keeps_timeline_)
      flow_.timeline.add(
          time, {.round_trips = 1, .round_trip_seconds = std::chrono::duration<double>(round_trip).count()});
    timed_.reset();
  } else if (!sack.empty() && sack.end() > timed_->number) {
    timed_.reset();  // lost, it seems; its ack would only mean that it was given up
  }
}

// usNIC numbers data frames with 16 bits, and resends them under the same number.
void FlowTracker::on_usnic_frame(const UsnicFrame& frame, size_t length, Time time) {
  bool is_resend = false;
  if (frame.well_formed && frame.type() != UsnicFrame::kAck) {
    const auto low_bits = load<uint16_t>(&frame.bytes[UsnicFrame::kSequence]);
    const uint64_t near = seen_ ? seen_->end() : (uint64_t{1} << 16) + low_bits;
    const uint64_t number = near + static_cast<uint64_t>(static_cast<int16_t>(low_bits - near));
    is_resend = number < near;
    if (!seen_) seen_.emplace(flow_.numbers.begin = number);
    if (!is_resend) {
      flow_.counts.lost += number - near;
      seen_->insert(number);
      flow_.numbers.end = number + 1;
    }
  }
  count(length, is_resend, time);
}

// Data that is really lost comes again. Data that was acknowledged, yet never shown, went past the capture.
bool FlowTracker::gaps_are_the_captures() const {
  const bool has_unseen_data = lanes_[0].unseen > 0 || lanes_[1].unseen > 0;
  return has_unseen_data && first_gap_ && acked_ > *first_gap_ && 4 * flow_.counts.resent < gaps_;
}

Flow FlowTracker::finish() {
  FlowCounts& counts = flow_.counts;
  if (counts.duplicated >= 2 && 2 * counts.duplicated > counts.frames) {
    counts.mirrored = std::min(counts.duplicated, counts.frames);
    counts.duplicated -= counts.mirrored;
  }
  const uint64_t absent = gaps_ - std::min(gaps_, gaps_from_damage_);
  if (gaps_are_the_captures()) counts.missed = absent - std::min(absent, counts.resent);
  counts.lost += absent - counts.missed;
  return std::move(flow_);
}

}  // namespace sluice::pcap
