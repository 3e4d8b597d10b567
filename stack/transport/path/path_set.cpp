#include "stack/transport/path/path_set.hpp"

#include <algorithm>
#include <utility>

namespace sluice::transport {
namespace {

using State = Candidate::State;

// A path is busy once so many bytes wait for it.
constexpr uint64_t kBusy = 256 * 1024;
// Each port of a path takes an entry in the tables of conntrack and of firewalls, for half a minute.
constexpr size_t kMostSprays = 32;
constexpr Duration kSprayLife = 30s;
// Spraying may be the very reason why the congestion has gone.
constexpr Duration kSprayAfterCongestion = 250ms;
constexpr int kChallengesPerRun = 4;
constexpr uint8_t kTrialRun = 2;

constexpr uint64_t kStarvedPackets = 8;
constexpr uint64_t kStarvedRatio = 16;
constexpr Duration kFreshStartGap = 50ms;

constexpr Duration kFirstRetry = 1ms;
constexpr Duration kLongestRetry = 250ms;
// For an address that has never answered, and that nobody has named. It may be another machine's.
constexpr Duration kLongestUnprovenRetry = 30s;
constexpr uint8_t kRetriesToReport = 8;
constexpr uint8_t kRetryPorts = 8;

}  // namespace

bool on_refused(std::span<Candidate> candidates, SocketAddress remote) {
  const auto refused = std::ranges::find(candidates, remote, &Candidate::remote);
  if (refused == candidates.end()) return false;
  for (Candidate& each : candidates) each.is_refused |= each.remote == remote;
  const bool has_one_up = std::ranges::any_of(candidates, &Candidate::is_up);
  return std::ranges::all_of(
      candidates, [&](const Candidate& each) { return each.is_refused || (has_one_up && !each.is_up()); });
}

PathSet::PathSet(PathContext& context, std::span<const Candidate> candidates)
    : context_(context),
      candidates_(std::make_unique<Candidate[]>(candidates.size())),
      count_(static_cast<uint8_t>(candidates.size())) {
  std::ranges::copy(candidates, candidates_.get());
  open(0);
  if (count_ == 1) {
    candidates_[0].state = State::kUp;
    has_one_up_ = true;
  } else {
    nodes_->move_home(port_for_trial(0, context_.source_ports));
  }
}

PathSet::~PathSet() {
  for (Node* node = nodes_.get(); node; node = node->next.get()) stop_spraying(*node);
}

PathSet::Node& PathSet::open(uint8_t index) {
  std::unique_ptr<Node>* place = &nodes_;
  while (*place && (*place)->index != index) place = &(*place)->next;
  if (!*place) {
    const Candidate& candidate = candidates_[index];
    const PathMtu mtu(candidate.max_packet, wire::kEthernetMtu - udp_overhead(candidate.remote.ip));
    *place = std::make_unique<Node>(Node{{mtu, context_.first_number}, index});
  }
  return **place;
}

bool PathSet::begin_run(uint64_t unsent, Time now) {
  if (!has_one_up()) return false;
  Node* node = nodes_.get();
  const bool is_long = unsent > uint64_t{context_.run_length} * node->packet_size();
  // A lone message keeps to the best rail and its home port, unless it may wait behind a queue of ours there.
  const auto spreads = [&] { return is_long || node->in_flight() > kFewBytes; };
  if (context_.stripes && (spreads() || !node->allows_data(now))) {
    node = emptiest_rail(now);
  } else if (!node->allows_data(now)) {
    std::exchange(node, nullptr)->on_limited(now);
  }
  if (!node) return false;
  Spray* spray = spreads() ? spray_of(*node, unsent, now) : nullptr;
  run_ = {node->index, spray ? spray->pick(node->round_trip().smoothed(), now) : node->home_port()};
  left_in_run_ = spray && spray->is_on_trial(run_.port) ? kTrialRun : context_.run_length;
  return true;
}

// Windows follow what each rail carries, so they fill alike.
PathSet::Node* PathSet::emptiest_rail(Time now) {
  const auto fill = [](const Path& path) {
    return static_cast<double>(path.in_flight() + path.packet_size()) / static_cast<double>(path.window());
  };
  Node* best = nullptr;
  for (uint8_t index = 0; index < count_; index++) {
    if (!candidates_[index].is_up()) continue;
    Node& node = open(index);
    if (now >= next_fresh_start_) revive_if_starved(node, now);
    if (!node.allows_data(now)) {
      node.on_limited(now);
    } else if (!best || fill(node) < fill(*best)) {
      best = &node;
    }
  }
  return best;
}

// A tiny window grows only while data waits for it, and none does while another rail takes all that comes.
void PathSet::revive_if_starved(Node& rail, Time now) {
  if (rail.in_flight() > 0 || rail.window() >= kStarvedPackets * rail.packet_size()) return;
  for (const Node* other = nodes_.get(); other; other = other->next.get()) {
    if (other->window() <= kStarvedRatio * rail.window()) continue;
    rail.start_afresh_beside(*other);
    next_fresh_start_ = now + kFreshStartGap;
    return;
  }
}

// Null unless the path is busy, or has lately been.
Spray* PathSet::spray_of(Node& node, uint64_t waiting_bytes, Time now) {
  if (context_.sprays_only_if_congested && !node.is_congested() &&
      (!node.spray || now > node.spray->wanted_until))
    return nullptr;
  if (!node.spray) {
    if (waiting_bytes < kBusy || context_.source_ports == 1 || context_.sprays.in_use() == kMostSprays)
      return nullptr;
    node.spray =
        context_.sprays.acquire({context_.source_ports, node.home_port(), node.acked(node.home_port())});
  }
  if (node.is_congested()) node.spray->wanted_until = now + kSprayAfterCongestion;
  while (challenge_count_ < kChallengesPerRun) {
    const std::optional<uint8_t> port = node.spray->take_unproven(now);
    if (!port) break;
    challenge({node.index, *port});
  }
  return node.spray;
}

Route PathSet::ack_route(uint64_t awaited, Time now) {
  Spray* spray = awaited >= kBusy && has_one_up() && !detour_ ? spray_of(*nodes_, awaited, now) : nullptr;
  return spray ? Route{nodes_->index, spray->pick_for_ack(now)} : home_route();
}

void PathSet::stop_spraying(Node& node) {
  if (node.spray) context_.sprays.release(std::exchange(node.spray, nullptr));
}

void PathSet::challenge(Route route) {
  if (challenge_count_ < challenges_.size()) challenges_[challenge_count_++] = route;
}

std::optional<Route> PathSet::take_challenge(bool peer_answers, Time now) {
  if (challenge_count_ == 0) retry(peer_answers, now);
  if (challenge_count_ == 0) return std::nullopt;
  context_.counters.path_probes++;
  const Route route = challenges_[--challenge_count_];
  if (challenge_count_ == 0) challenge_next_overtaken(route.path);
  return route;
}

void PathSet::check_overtaken(Route route) {
  if (!candidates_[route.path].is_up()) return;
  Path& path = (*this)[route.path];
  if (!path.spray) return challenge(route);
  path.spray->check_overtaken(route.port, path.acked().end);
  challenge_next_overtaken(route.path);
}

void PathSet::challenge_next_overtaken(uint8_t index) {
  const Node* node = node_of(index);
  if (!node || !node->spray) return;
  if (const std::optional<uint8_t> port = node->spray->take_overtaken()) challenge({index, *port});
}

void PathSet::search(wire::SearchScope scope) {
  if (count_ == 1 && context_.source_ports == 1) return;
  const bool is_wide = context_.stripes || scope == wire::SearchScope::kAllPaths || !has_one_up();
  searches_++;
  challenge_count_ = 0;
  for (auto index = count_; index-- > 0;) {
    const auto port = static_cast<uint8_t>((nodes_->home_port() + searches_ + index) % context_.source_ports);
    if (is_wide || index == nodes_->index) challenge({index, port});
  }
}

// It does not work, and would be used if it did.
bool PathSet::is_missed(uint8_t index) const {
  return !candidates_[index].is_up() && (context_.stripes || index < nodes_->index);
}

void PathSet::retry(bool peer_answers, Time now) {
  // They go on counting through the ports, and never come back to the report.
  if (peer_answers && ++retries_ == UINT8_MAX) retries_ = 4 * kRetryPorts;
  Duration longest = kLongestUnprovenRetry;
  for (uint8_t index = 0; index < count_; index++) {
    const Candidate& candidate = candidates_[index];
    if (is_missed(index)) {
      challenge({index, port_for_trial(retries_ % kRetryPorts, context_.source_ports)});
      if (context_.stripes || candidate.state == State::kDown) longest = kLongestRetry;
      if (peer_answers && retries_ == kRetriesToReport)
        context_.on_lasting_silence(candidate, candidates_[nodes_->index]);
    } else if (const Node* node = node_of(index); node && candidate.is_up() && node->home_port() != 0) {
      challenge({index, 0});
    }
  }
  const Duration pause = peer_answers ? kFirstRetry * (1 << std::min<int>(retries_, 16)) / 2 : longest;
  next_retry_ = challenge_count_ == 0 ? kNever : now + std::min(pause, longest);
}

void PathSet::on_response(Route route, uint64_t number, Time now) {
  if (route.path >= count_ || route.port >= context_.source_ports) return;
  set_up(route.path, route.port, now);
  if (Node* node = node_of(route.path)) node->on_answered(route.port, number, now);
  if (route == Route{nodes_->index, nodes_->home_port()}) return detour_.reset();
  if (searches_ == 0) return;
  open(route.path);
  detour_ = route;
}

// `port` is one that has just been seen to work.
void PathSet::set_up(uint8_t index, std::optional<uint8_t> port, Time now) {
  Candidate& candidate = candidates_[index];
  candidate.is_refused = false;
  if (candidate.is_up()) return;
  if (Node* node = node_of(index))
    node->move_home(candidate.state == State::kDown ? port.value_or(node->home_port()) : 0);
  candidate.state = State::kUp;
  has_one_up_ = true;
  prefer_best(now);
}

void PathSet::on_vanished(const SentPacket& packet, Time now) {
  Path& path = (*this)[packet.route.path];
  path.on_vanished(packet, now);
  detour_.reset();
  Candidate& candidate = candidates_[packet.route.path];
  if (!candidate.is_up()) return;
  if (path.acked().end > packet.number) {
    if (!path.on_port_silent(packet.route.port, now)) return;
    context_.counters.port_changes++;
  } else {
    if (std::ranges::count_if(candidates(), &Candidate::is_up) == 1) return;
    candidate.state = State::kDown;
    context_.counters.path_failures++;
  }
  prefer_best(now);
}

void PathSet::prefer_best(Time now) {
  const auto best =
      static_cast<uint8_t>(std::ranges::find_if(candidates(), &Candidate::is_up) - candidates().begin());
  open(best);
  std::unique_ptr<Node>* place = &nodes_;
  while ((*place)->index != best) place = &(*place)->next;
  std::unique_ptr<Node> node = std::move(*place);
  *place = std::move(node->next);
  node->next = std::move(nodes_);
  nodes_ = std::move(node);
  run_ = {best, nodes_->home_port()};
  left_in_run_ = 0;
  retries_ = 0;
  next_retry_ = now;
}

Time PathSet::pacing_deadline() const {
  Time deadline = kNever;
  for (const Node* node = nodes_.get(); node; node = node->next.get())
    deadline = std::min(deadline, node->pacing_deadline());
  return deadline;
}

Duration PathSet::longest_round_trip() const {
  Duration longest{};
  for (const Node* node = nodes_.get(); node; node = context_.stripes ? node->next.get() : nullptr) {
    if (node->round_trip().known()) longest = std::max(longest, node->round_trip().smoothed());
  }
  return longest;
}

void PathSet::on_timer(Time now) {
  ecn_.on_timer(now);
  for (Node* node = nodes_.get(); node; node = node->next.get()) {
    node->on_timer(now);
    if (node->spray && now - node->spray->used_at() > kSprayLife) stop_spraying(*node);
  }
}

void PathSet::shrink() {
  detour_.reset();
  for (; nodes_->next && !context_.stripes; nodes_->next = std::move(nodes_->next->next))
    stop_spraying(*nodes_->next);
  run_ = home_route();
  left_in_run_ = 0;
}

}  // namespace sluice::transport
