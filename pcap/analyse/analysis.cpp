#include "pcap/analyse/analysis.hpp"

#include "base/format.hpp"
#include "stack/wire/handshake.hpp"

namespace sluice::pcap {
namespace {

constexpr size_t kMaxRememberedDamage = 65536;
constexpr size_t kMaxRoutes = 4 * kMaxFlows;

template <class Enum>
size_t index(Enum value) {
  return static_cast<size_t>(value);
}

wire::SackView sack_of(const Packet& packet) {
  const size_t size = packet.header->sack_size;
  const bool is_there = size >= 16 && size <= packet.bytes.size() - wire::kHeaderSize;
  return wire::SackView(is_there ? packet.bytes.subspan(wire::kHeaderSize, size) : Bytes());
}

bool is_dropped_whole(const Frame& frame) {
  return frame.verdict == Verdict::kBadChecksum || frame.layers.stop == StopReason::kMalformed;
}

bool is_damaged(const Frame& frame) {
  return frame.protocol == Protocol::kSluice &&
         (is_dropped_whole(frame) || frame.verdict == Verdict::kBadCrc);
}

}  // namespace

void Analysis::begin_source(const std::string& name) { summary_.sources.push_back(name); }

void Analysis::note(Symptom symptom, const Frame& frame) {
  Occurrences& seen = summary_.occurrences[index(symptom)];
  if (seen.count++ > 0) return;
  seen.where = fmt::format("first in frame {}", frame.number);
  if (names_sources_) seen.where += " of " + summary_.sources.back();
  if (frame.layers.is_datagram) seen.where += ", " + to_string(frame.layers.path);
}

void Analysis::add(const Frame& frame) {
  const Layers& layers = frame.layers;
  summary_.frames++;
  summary_.by_protocol[index(frame.protocol)]++;
  summary_.by_verdict[index(frame.verdict)]++;
  if (frame.opaque != Opaque::kNone) summary_.unexamined[frame.opaque]++;
  for (const Layers::Place& place : layers.headers()) by_header_[index(place.header)]++;
  if (frame.record.time != Time{}) {
    first_ = std::min(first_, frame.record.time);
    last_ = std::max(last_, frame.record.time);
  }

  const bool is_news = !is_damage_seen_elsewhere(frame);
  if (const auto symptom = symptom_of(frame); symptom && is_news) note(*symptom, frame);
  if (layers.ip_checksum == Checksum::kOffloaded || layers.udp_checksum == Checksum::kOffloaded) {
    note(Symptom::kOffloaded, frame);
  }
  if (frame.protocol == Protocol::kSluice) return add_sluice(frame, is_news);
  if (!layers.is_datagram || frame.verdict == Verdict::kBadChecksum) return;
  if (sluice_sockets_.contains(layers.path.to)) note(Symptom::kForeign, frame);
  if (frame.protocol != Protocol::kUsnic) return;
  if (FlowTracker* flow = tracker({layers.path}, frame)) {
    flow->on_usnic_frame(frame.usnic, layers.payload_length, frame.record.time);
  }
}

FlowTracker* Analysis::tracker(const FlowKey& key, const Frame& frame) {
  if (const auto found = trackers_.find(key); found != trackers_.end()) return &found->second;
  if (trackers_.size() == kMaxFlows || (flows_.size() >= kMaxFlows && !flows_.contains(key))) {
    note(Symptom::kTooManyFlows, frame);
    return nullptr;
  }
  const Path& path = frame.layers.path;
  FlowTracker& flow = trackers_.try_emplace(key, path, frame.protocol, keeps_timelines_).first->second;
  if (frame.protocol != Protocol::kSluice) return &flow;
  if (seen_hello_.contains(path) || seen_hello_.contains(path.reversed()) ||
      offered_.contains(key.connection))
    flow.on_handshake();
  connections_.insert(key.connection);
  on_route(flow, path);
  sluice_sockets_.insert(path.from);
  return &flow;
}

void Analysis::on_route(FlowTracker& flow, const Path& path) {
  if (const auto reverse = newest_on_path_.find(path.reversed()); reverse != newest_on_path_.end()) {
    flow.pair_with(*reverse->second, path);
  }
  if (newest_on_path_.size() >= kMaxRoutes || answered_.size() >= kMaxRoutes) return;
  newest_on_path_[path] = &flow;
  answered_.insert(path.reversed());
  sluice_sockets_.insert(path.to);
}

// Damage may hit the very addresses that would tell its flow, so it is known again by its bytes.
bool Analysis::is_damage_seen_elsewhere(const Frame& frame) {
  if (!names_sources_ || !is_damaged(frame)) return false;
  const size_t bytes = fingerprint(frame.layers.payload);
  const size_t source = summary_.sources.size();
  if (first_source_of_damage_.size() < kMaxRememberedDamage)
    first_source_of_damage_.try_emplace(bytes, source);
  const auto first = first_source_of_damage_.find(bytes);
  return first != first_source_of_damage_.end() && first->second != source;
}

void Analysis::add_sluice(const Frame& frame, bool is_news) {
  const Layers& layers = frame.layers;
  if (frame.packets.size() + frame.unseen_packets > 1) note(Symptom::kMerged, frame);
  if (is_damaged(frame)) {
    summary_.totals.damaged += is_news;
    const auto flow = newest_on_path_.find(layers.path);
    if (flow != newest_on_path_.end()) flow->second->on_damaged(layers.payload);
    if (is_dropped_whole(frame)) return;
  }
  std::optional<wire::Header> last;
  for (const Packet& packet : frame.packets) {
    if (!packet.header || (packet.verdict != Verdict::kOk && packet.verdict != Verdict::kTruncated)) continue;
    if (is_handshake(packet.header->type)) return add_handshake(frame, packet);
    add_packet(frame, *packet.header, sack_of(packet), packet.crc_holds);
    last = packet.header;
  }
  // Merged packets are numbered in a row, so those beyond the snap length are no loss.
  for (size_t i = 0; last && i < frame.unseen_packets; i++) {
    last->number++;
    last->flags = 0;
    last->offset += last->length - wire::kOverhead - last->sack_size;
    if (i + 1 == frame.unseen_packets && last->length > 0)
      last->length = (layers.payload_length - 1) % last->length + 1;
    add_packet(frame, *last, wire::SackView({}), false);
  }
}

void Analysis::add_packet(const Frame& frame, const wire::Header& header, wire::SackView sack,
                          bool is_checked) {
  const Path& path = frame.layers.path;
  FlowKey key{path.hosts(), header.connection};
  const bool has_paths = header.version > 1;
  if (has_paths && !trackers_.contains(key) && first_hosts_.size() < kMaxRoutes)
    key.path = first_hosts_.try_emplace({path.to.port, key.connection}, key.path).first->second;
  FlowTracker* flow = tracker(key, frame);
  if (flow == nullptr) return;
  if (has_paths && flow->follow(path)) on_route(*flow, path);
  flow->on_packet({header, frame.record.time, is_checked}, sack);
}

void Analysis::add_handshake(const Frame& frame, const Packet& packet) {
  const Path& path = frame.layers.path;
  if (packet.header->type == wire::PacketType::kHello && seen_hello_.size() < kMaxFlows)
    seen_hello_.insert(path);
  if (hellos_.size() == kMaxFlows) return;
  const bool is_hello = packet.header->type == wire::PacketType::kHello;
  const size_t at =
      wire::kHeaderSize + (is_hello ? offsetof(wire::Hello, offer) : offsetof(wire::Welcome, offer));
  std::optional<uint32_t> offer;
  if (packet.bytes.size() >= at + sizeof(uint32_t)) offer = load<uint32_t>(&packet.bytes[at]);
  if (offer && offered_.size() < kMaxFlows) offered_.insert(*offer);
  if (is_hello) {
    hellos_[path] = {hellos_[path].count + 1, offer};
  } else if (connections_.size() < kMaxFlows) {
    connections_.insert(uint32_t{packet.header->connection});
    if (hellos_.contains(path.reversed())) answered_.insert(path.reversed());
  }
}

// usNIC has two channels to a peer, on ports of their own, and one run of numbers for both.
void Analysis::share_usnic_numbers() {
  std::unordered_map<FlowKey, uint64_t, HashBytes> by_sender;
  for (const auto& [key, flow] : trackers_) {
    if (const auto rank = flow.usnic_sender()) by_sender[{key.path.hosts(), *rank}] += flow.numbered();
  }
  for (auto& [key, flow] : trackers_) {
    if (const auto rank = flow.usnic_sender()) {
      flow.excuse_gaps(by_sender[{key.path.hosts(), *rank}] - flow.numbered());
    }
  }
}

void Analysis::end_source(const std::string& flaw) {
  if (!flaw.empty()) summary_.flaws.push_back(flaw);
  for (auto& [key, tracker] : trackers_) tracker.on_end();
  share_usnic_numbers();
  for (auto& [key, tracker] : trackers_) flows_[key].push_back(tracker.finish());
  seen_hello_.clear();
  offered_.clear();
  newest_on_path_.clear();
  trackers_.clear();
}

void Analysis::blame_worst_flow(Symptom symptom, uint64_t (*count)(const FlowCounts&)) {
  Occurrences& seen = summary_.occurrences[index(symptom)];
  double worst = 0;
  for (const Flow& flow : summary_.flows) {
    const uint64_t here = count(flow.counts);
    const uint64_t total = std::max(here, flow.counts.frames);
    const double badness = least_share(here, total);
    seen.count += here;
    if (badness <= worst) continue;
    worst = badness;
    seen.share = static_cast<double>(here) / static_cast<double>(total);
    seen.where = "worst on " + to_string(flow.path);
  }
}

Summary Analysis::finish() {
  if (first_ < last_) summary_.span = last_ - first_;
  for (size_t i = 0; i < by_header_.size(); i++) {
    const auto header = static_cast<Header>(i);
    if (by_header_[i] > 0 && is_encapsulation(header)) summary_.by_encapsulation[header] = by_header_[i];
  }
  // Not all damage has a flow.
  const uint64_t damaged = summary_.totals.damaged;
  for (auto& [key, pieces] : flows_) {
    summary_.totals += summary_.flows.emplace_back(joined(std::move(pieces))).counts;
  }
  summary_.totals.damaged = damaged;
  std::ranges::sort(summary_.flows, std::greater(), [](const Flow& flow) {
    return std::tuple(flow.counts.casualties(), flow.counts.bytes, flow.path);
  });

  using Counts = const FlowCounts&;
  blame_worst_flow(Symptom::kLost, [](Counts c) { return c.lost; });
  blame_worst_flow(Symptom::kLostFurtherOn, [](Counts c) { return c.unexplained_resends(); });
  blame_worst_flow(Symptom::kReordered, [](Counts c) { return c.reordered; });
  blame_worst_flow(Symptom::kDuplicated, [](Counts c) { return c.duplicated; });
  blame_worst_flow(Symptom::kWildNumber, [](Counts c) { return c.wild; });
  blame_worst_flow(Symptom::kDoubtfulNumber, [](Counts c) { return c.doubtful; });
  blame_worst_flow(Symptom::kMirrored, [](Counts c) { return c.mirrored; });
  blame_worst_flow(Symptom::kMissedByCapture, [](Counts c) { return c.missed; });
  for (const auto& [path, hellos] : hellos_) {
    // The answer may have taken another path.
    if (answered_.contains(path) || (hellos.connection && connections_.contains(*hellos.connection)))
      continue;
    Occurrences& seen = summary_.occurrences[index(Symptom::kUnanswered)];
    seen = {seen.count + hellos.count, "as on " + to_string(path)};
  }
  return std::move(summary_);
}

}  // namespace sluice::pcap
