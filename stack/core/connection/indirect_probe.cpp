#include "stack/core/connection/indirect_probe.hpp"

namespace sluice::core {
namespace {

constexpr size_t kAskedAtOnce = 4;
// As many as get a turn well before the timeout.
constexpr size_t kMaxCandidates = 8 * kAskedAtOnce;

}  // namespace

std::vector<PeerId> IndirectProbe::choose(PeerId subject, PeerTable& peers, Time now, const Config& config) {
  if (now < answered_at_ + 3 * StopDetector::interval(config)) return {answerer_};
  const std::vector<PeerId> candidates = peers.neighbours_of(subject, kMaxCandidates);
  std::vector<PeerId> chosen;
  while (chosen.size() < std::min(kAskedAtOnce, candidates.size()))
    chosen.push_back(candidates[next_++ % candidates.size()]);
  return chosen;
}

bool IndirectProbe::on_answer(PeerId from, bool shares_ip, wire::ProcessState state, Time now) {
  using enum wire::ProcessState;
  if (state == kUnknown || state > kAbsent || (state == kAbsent && !shares_ip && from != answerer_))
    return false;
  answerer_ = from;
  answered_at_ = now;
  return true;
}

}  // namespace sluice::core
