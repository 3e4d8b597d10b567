#include "pcap/analyse/flow.hpp"

#include <utility>

#include "base/ip/locator.hpp"

namespace sluice::pcap {
namespace {

// Jumps that the next packet has to confirm. Under a good CRC a shorter one is loss or reordering.
constexpr uint64_t kSaturated = 1024;
constexpr uint64_t kFarUnchecked = 64;
// After such a jump, it is the capture that has a hole.
constexpr uint64_t kHole = 1 << 20;

constexpr size_t kMaxRoutesOfFlow = kMaxLocators * kMaxSourcePorts;

constexpr uint64_t kMaxNumber = UINT64_MAX / 2;

// A mirror's copy follows its packet sooner than usNIC's resend timer does.
constexpr Duration kCopyDelay = 1ms;
constexpr size_t kCopyDistance = 32;

uint64_t distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

bool are_mirrored(uint64_t copies, uint64_t frames) { return copies >= 2 && 2 * copies > frames; }

// Packets that overtake one another make two pieces overlap a little.
bool is_same_stretch(Range a, Range b) {
  const Range shared{std::max(a.begin, b.begin), std::min(a.end, b.end)};
  const uint64_t shorter = std::min(a.size(), b.size());
  return shared.begin < shared.end && shared.size() >= std::min(shorter - shorter / 2, 16 + shorter / 16);
}

// Each figure is the largest sum over pieces that show different stretches. They come sorted by their ends.
FlowCounts counts_of(std::span<const Flow> pieces) {
  std::vector<FlowCounts> of_first(1);  // of the first 0, 1, 2 ... pieces
  for (size_t i = 0; i < pieces.size(); i++) {
    size_t before = i;
    while (before > 0 && is_same_stretch(pieces[before - 1].numbers, pieces[i].numbers)) before--;
    FlowCounts counts = of_first[before];
    counts += pieces[i].counts;
#define SLUICE_KEEP_LARGER(name) counts.name = std::max(counts.name, of_first[i].name);
    SLUICE_FLOW_COUNTS(SLUICE_KEEP_LARGER)
#undef SLUICE_KEEP_LARGER
    of_first.push_back(counts);
  }
  return of_first.back();
}

void add_routes(Flow& flow, const Flow& piece) {
  const bool is_same = is_same_stretch(flow.numbers, piece.numbers);
  for (const auto& [path, more] : piece.routes) {
    RouteCounts& counts = flow.routes[path];
    counts.frames = is_same ? std::max(counts.frames, more.frames) : counts.frames + more.frames;
    counts.bytes = is_same ? std::max(counts.bytes, more.bytes) : counts.bytes + more.bytes;
  }
}

void add_times(Flow& flow, Flow piece) {
  if (!is_same_stretch(flow.numbers, piece.numbers)) {
    flow.round_trips.add(piece.round_trips);
    flow.timeline.add(std::move(piece.timeline));
  } else if (2 * piece.numbers.size() >= flow.numbers.size() &&
             piece.round_trips.quantile(0.5) > flow.round_trips.quantile(0.5)) {
    // The place nearest the sender sees the whole round trip.
    flow.round_trips = std::move(piece.round_trips);
    flow.timeline = std::move(piece.timeline);
  }
  flow.numbers = {std::min(flow.numbers.begin, piece.numbers.begin), piece.numbers.end};
}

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

// One loss may cause a few resends, so the excess has to be clear.
uint64_t FlowCounts::unexplained_resends() const {
  const uint64_t in_sight = lost + damaged;
  const uint64_t margin = in_sight == 0 ? 0 : in_sight + 3;
  return resent > in_sight + margin ? resent - in_sight : 0;
}

Flow joined(std::vector<Flow> pieces) {
  std::ranges::sort(pieces, {},
                    [](const Flow& piece) { return std::pair(piece.numbers.end, piece.numbers.begin); });
  const FlowCounts counts = counts_of(pieces);
  Flow flow = std::move(pieces.front());
  for (Flow& piece : std::span(pieces).subspan(1)) {
    add_routes(flow, piece);
    add_times(flow, std::move(piece));
  }
  flow.counts = counts;
  return flow;
}

size_t fingerprint(Bytes packet) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(packet.data()), packet.size()});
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

void FlowTracker::pair_with(FlowTracker& reverse, const Path& path) {
  if (reverse_ != nullptr || reverse.reverse_ != nullptr) return;
  flow_.path = path;
  reverse.flow_.path = path.reversed();
  reverse_ = &reverse;
  reverse.reverse_ = this;
}

bool FlowTracker::follow(const Path& path) {
  if (route_ && route_->first == path) return false;
  if (flow_.routes.size() == kMaxRoutesOfFlow && !flow_.routes.contains(path)) return false;
  const auto [route, is_new] = flow_.routes.try_emplace(path);
  route_ = &*route;
  return is_new;
}

bool FlowTracker::is_far(const NumberedPacket& packet) const {
  const uint64_t number = packet.header.number;
  if (number > kMaxNumber) return true;
  if (!seen_) return false;
  // A step back is a late packet, unless the first number is all that speaks against it.
  if (number < seen_->end() && numbered_ > 1) return seen_->end() - number >= kHole;
  return distance(number, seen_->end()) >= (is_trusted(packet.is_checked) ? kSaturated : kFarUnchecked);
}

void FlowTracker::count_wild(bool is_checked, uint64_t copies) {
  (is_checked ? flow_.counts.wild : flow_.counts.doubtful) += copies;
}

void FlowTracker::settle_held(bool is_confirmed) {
  if (!held_) return;
  const NumberedPacket packet = *held_;
  const uint64_t copies = std::exchange(held_copies_, 0);
  held_.reset();
  if (!is_confirmed || !seen_ || packet.header.number > kMaxNumber) {
    gaps_from_damage_ += !packet.is_checked;  // its true number is missing
    return count_wild(packet.is_checked, 1 + copies);
  }
  const uint64_t number = packet.header.number;
  if (numbered_ == 1 && (number < seen_->end() || !is_trusted(is_first_checked_))) {
    count_wild(is_first_checked_, 1);
    numbered_ = gaps_ = 0;
    flow_.numbers = {};
    first_gap_.reset();
    seen_.reset();
  } else if (distance(number, seen_->end()) >= kHole) {
    seen_.emplace(number);
    flow_.numbers.begin = std::min(flow_.numbers.begin, number);
  }
  for (uint64_t i = 0; i <= copies; i++) take(packet, wire::SackView({}));
}

void FlowTracker::on_packet(const NumberedPacket& packet, wire::SackView sack) {
  const uint64_t number = packet.header.number;
  if (held_) {
    if (number == held_->header.number) {
      held_copies_++;
      return;
    }
    settle_held(seen_ && distance(number, held_->header.number) < distance(number, seen_->end()));
  }
  if (is_far(packet)) {
    held_ = packet;
  } else {
    take(packet, sack);
  }
}

// No packet is left to confirm a jump.
void FlowTracker::on_end() {
  settle_held(held_ && seen_ && is_trusted(held_->is_checked) &&
              distance(held_->header.number, seen_->end()) < kHole);
}

// False for a duplicate.
bool FlowTracker::take_number(uint64_t number) {
  Range& numbers = flow_.numbers;
  if (!seen_) {
    numbers.begin = saw_handshake_ && number < 64 ? 0 : number;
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
    // Packets of different routes overtake each other by design.
    if (!route_ || number < route_->second.end) flow_.counts.reordered++;
    if (number >= numbers.begin && gaps_ > 0) gaps_--;
    if (gaps_ == 0) first_gap_.reset();
  }
  seen_->insert(number, flow_.routes.size() > 1 ? 0 : UINT64_MAX);
  if (route_) route_->second.end = std::max(route_->second.end, number + 1);
  numbered_++;
  numbers.end = std::max(numbers.end, seen_->end());
  return true;
}

void FlowTracker::count(size_t bytes, bool is_resend, Time time) {
  flow_.counts.frames++;
  flow_.counts.bytes += bytes;
  flow_.counts.resent += is_resend;
  if (route_) {
    route_->second.frames++;
    route_->second.bytes += bytes;
  }
  if (keeps_timeline_) flow_.timeline.add(time, {.frames = 1, .bytes = bytes, .resends = is_resend});
}

void FlowTracker::take(const NumberedPacket& packet, wire::SackView sack) {
  const auto& [header, time, is_checked] = packet;
  if (!seen_) is_first_checked_ = is_checked;
  if (flow_.protocol == Protocol::kUsnic) return take_usnic(packet);
  if (!take_number(header.number)) return;
  const bool is_resend = (header.flags & wire::Header::kResend) != 0;
  count(header.length, is_resend, time);
  if (wire::carries_data(header.type)) lanes_[static_cast<size_t>(wire::lane_of(header.type))].add(header);
  if (header.type != wire::PacketType::kAck && (!timed_ || is_resend)) timed_ = {header.number, time};
  if (reverse_ != nullptr) reverse_->on_ack(header.ack, sack, time);
}

// Its number cannot be trusted, so it leaves a gap; but only one, however often it is seen.
void FlowTracker::on_damaged(Bytes packet) {
  flow_.counts.damaged++;
  const size_t bytes = fingerprint(packet);
  gaps_from_damage_ += std::exchange(last_damaged_, bytes) != bytes;
}

void FlowTracker::on_ack(uint32_t ack, wire::SackView sack, Time time) {
  acked_ = wire::widen(ack, seen_ ? seen_->end() : 0);
  if (!timed_) return;
  if (acked_ > timed_->number || sack.contains(timed_->number)) {
    const Duration round_trip = std::max(time - timed_->time, Duration{});
    flow_.round_trips.add(round_trip);
    if (keeps_timeline_)
      flow_.timeline.add(time, {.round_trips = 1, .round_trip_seconds = to_seconds(round_trip)});
    timed_.reset();
  } else if (!sack.empty() && sack.end() > timed_->number) {
    timed_.reset();  // lost, it seems; its ack would only mean that it was given up
  }
}

// A packet has one copy at most; a third is a resend.
bool FlowTracker::is_usnic_copy(Bytes packet, Time time) {
  const size_t bytes = fingerprint(packet);
  const auto original = std::ranges::find_if(usnic_recent_, [&](const Recent& recent) {
    return recent.fingerprint == bytes && time - recent.time < kCopyDelay;
  });
  if (original != usnic_recent_.end()) {
    usnic_recent_.erase(original);
    return true;
  }
  if (usnic_recent_.size() == kCopyDistance) usnic_recent_.erase(usnic_recent_.begin());
  usnic_recent_.push_back({bytes, time});
  return false;
}

// usNIC numbers data packets with 16 bits, and resends them under the same number.
void FlowTracker::on_usnic_frame(const UsnicFrame& packet, size_t length, Time time) {
  if (!packet.well_formed) return count(length, false, time);
  const bool is_data = packet.type() != UsnicFrame::kAck;
  if (is_usnic_copy(packet.bytes, time)) {
    usnic_copies_ += {.frames = 1, .bytes = length, .resent = is_data};
    return;
  }
  if (!is_data) return count(length, false, time);
  usnic_sender_ = load<uint32_t>(&packet.bytes[UsnicFrame::kRank]);
  const auto low_bits = load<uint16_t>(&packet.bytes[UsnicFrame::kSequence]);
  const uint64_t near = seen_ ? seen_->end() : (uint64_t{1} << 16) + low_bits;
  NumberedPacket numbered{{}, time};
  numbered.header.number = near + static_cast<uint64_t>(static_cast<int16_t>(low_bits - near));
  numbered.header.length = static_cast<uint16_t>(length);
  on_packet(numbered, wire::SackView({}));
}

void FlowTracker::take_usnic(const NumberedPacket& packet) {
  const uint64_t number = packet.header.number;
  if (!seen_) seen_.emplace(flow_.numbers.begin = number);
  const bool is_resend = number < seen_->end();
  count(packet.header.length, is_resend, packet.time);
  if (number < flow_.numbers.begin || !seen_->is_fresh(number)) return;
  if (!is_resend) {
    gaps_ += number - seen_->end();
  } else if (gaps_ > 0) {
    // The resend proves that this gap was a loss.
    gaps_--;
    flow_.counts.lost++;
  }
  seen_->insert(number);
  numbered_++;
  flow_.numbers.end = seen_->end();
}

// Data that is really lost comes again. Data that was acknowledged, yet never shown, went past the capture.
bool FlowTracker::gaps_are_the_captures() const {
  const bool has_unseen_data = lanes_[0].unseen > 0 || lanes_[1].unseen > 0;
  return has_unseen_data && first_gap_ && acked_ > *first_gap_ && 4 * flow_.counts.resent < gaps_;
}

Flow FlowTracker::finish() {
  FlowCounts& counts = flow_.counts;
  if (are_mirrored(usnic_copies_.frames, counts.frames)) {
    counts.mirrored = usnic_copies_.frames;
  } else {
    counts += usnic_copies_;
  }
  if (are_mirrored(counts.duplicated, counts.frames)) {
    counts.mirrored = std::min(counts.duplicated, counts.frames);
    counts.duplicated -= counts.mirrored;
  }
  const uint64_t absent = gaps_ - std::min(gaps_, gaps_from_damage_);
  if (gaps_are_the_captures()) counts.missed = absent - std::min(absent, counts.resent);
  counts.lost += absent - counts.missed;
  return std::move(flow_);
}

}  // namespace sluice::pcap
