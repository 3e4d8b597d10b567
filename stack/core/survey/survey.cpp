#include "stack/core/survey/survey.hpp"

#include <cmath>

namespace sluice::core {
namespace {

using Kind = wire::SurveyRecord::Kind;

constexpr size_t kRounds = 4;
constexpr Duration kRoundGap = 250ms;
constexpr Duration kLastWait = 400ms;
// While answers still come, those that are missing are only behind them.
constexpr Duration kWaitAfterAnswer = 200ms;
constexpr size_t kSmallestGroup = 8;
constexpr size_t kWitnessesTried = 16;
constexpr uint32_t kNoPlace = UINT32_MAX;

}  // namespace

Survey::Survey(uint32_t id, PeerTable& peers, Courier& courier, const ConnectionManager& network, Time now)
    : id_(id),
      peers_(peers),
      courier_(courier),
      place_(peers.size(), kNoPlace),
      next_round_(now),
      ends_at_(now + kLongest) {
  for (PeerId peer = kSelf + 1; peer < peers.size(); peer++) {
    if (peers[peer].is_rank)
      members_.push_back(
          {peer, false, network.is_local(peer) ? wire::Absence::kLocal : wire::Absence::kSilent});
  }
  std::ranges::stable_sort(members_, {}, [&](const Member& each) { return peers[each.peer].rank(); });
  for (uint32_t i = 0; i < members_.size(); i++) place_[members_[i].peer] = i;
  missing_ = std::ranges::count_if(members_, &Member::is_missing);
}

Survey::Member* Survey::find(wire::EndpointId id) {
  const PeerId peer = peers_.find(id).value_or(kAnyPeer);
  return peer < place_.size() && place_[peer] != kNoPlace ? &members_[place_[peer]] : nullptr;
}

void Survey::on_report(wire::EndpointId subject, Bytes text, Time now) {
  Member* member = find(subject);
  if (!member || member->has_answered) return;
  if (member->is_missing()) missing_--;
  member->has_answered = true;
  next_round_ = std::max(next_round_, now + kWaitAfterAnswer);
  result_.reports.emplace_back(reinterpret_cast<const char*>(text.data()), text.size());
}

void Survey::on_absence(wire::EndpointId subject, wire::Absence absence) {
  Member* member = find(subject);
  if (!member || member->has_answered || absence == wire::Absence::kSilent ||
      absence > wire::Absence::kClosed)
    return;
  if (member->is_missing()) missing_--;
  if (member->absence != wire::Absence::kClosed) member->absence = absence;
}

std::optional<SurveyResult> Survey::on_timer(Time now) {
  if (now < deadline()) return std::nullopt;
  if (missing_ > 0 && now < ends_at_ && round_ < kRounds) {
    send(choose_delegates(), Kind::kQuestion, now);
    if (round_ > 0) send(choose_witnesses(), Kind::kLookUp, now);
    next_round_ = now + (++round_ < kRounds ? kRoundGap : kLastWait);
    return std::nullopt;
  }
  for (const Member& member : members_) {
    const Peer& peer = peers_[member.peer];
    if (!member.has_answered)
      result_.absentees.push_back(
          {peer.id, peer.socket, std::string(peers_.host_name(member.peer)), member.absence});
  }
  return std::move(result_);
}

bool Survey::may_delegate(const Member& delegate, const Member& member) const {
  const wire::HostId host = peers_[member.peer].host;
  return (round_ == 0 ? delegate.is_missing() : delegate.has_answered) && delegate.peer != member.peer &&
         (host == 0 || peers_[delegate.peer].host != host);
}

// kSelf stands for no delegate.
Survey::Errands Survey::choose_delegates() const {
  const size_t count = members_.size();
  const size_t group = std::max(kSmallestGroup, static_cast<size_t>(std::ceil(std::sqrt(count))));
  Errands errands;
  for (size_t first = 0; first < count; first += group) {
    const size_t end = std::min(first + group, count);
    const size_t start = end + round_ * std::min(group, count) / kRounds;
    // Each group searches once through all, at most.
    size_t tried = round_ == 0 && missing_ <= group ? count : 0;
    for (const Member& member : std::span(members_).subspan(first, end - first)) {
      if (!member.is_missing()) continue;
      while (tried < count && !may_delegate(members_[(start + tried) % count], member)) tried++;
      errands[tried < count ? members_[(start + tried) % count].peer : kSelf].push_back(
          peers_[member.peer].id);
    }
  }
  return errands;
}

Survey::Errands Survey::choose_witnesses() {
  Errands errands;
  for (const Member& member : members_) {
    if (!member.is_missing()) continue;
    for (const PeerId neighbour : peers_.neighbours_of(member.peer, kWitnessesTried)) {
      const Member* witness = find(peers_[neighbour].id);
      if (!witness || !witness->has_answered) continue;
      errands[neighbour].push_back(peers_[member.peer].id);
      break;
    }
  }
  return errands;
}

void Survey::send(const Errands& errands, Kind kind, Time now) {
  const wire::SurveyRecord record{.kind = kind, .survey = id_};
  for (const auto& [delegate, ids] : errands) {
    if (delegate != kSelf) {
      courier_.send(delegate, record, std::as_bytes(std::span(ids)), now);
      continue;
    }
    for (const wire::EndpointId id : ids) courier_.send(find(id)->peer, record, bytes_of(id), now);
  }
}

}  // namespace sluice::core
