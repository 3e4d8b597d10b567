#include "stack/core/survey/trouble.hpp"

#include <bit>

#include "base/format.hpp"
#include "base/text.hpp"

namespace sluice::core {
namespace {

constexpr size_t kCollectors = 64;  // the last ranks
constexpr size_t kLongestText = 400;
// A look visits every connection.
constexpr Duration kGapPerConnection = 500us;

}  // namespace

void Trouble::watch(Time now) {
  if (!context_.config.tells_of_trouble || now < next_look_) return;
  next_look_ = now + static_cast<int64_t>(network_.connections()) * kGapPerConnection;
  look(now);
}

std::string Trouble::own_name() const {
  return fmt::format("rank {} on {}", wire::rank_in(peers_[kSelf].id), as_text(context_.config.host_name));
}

void Trouble::look(Time now) {
  const Counters& counters = context_.counters;
  const auto note = [&](uint64_t gravity, bool applies, std::string_view what) {
    if (applies && gravity > gravity_) on_told(gravity, fmt::format("{} {}", own_name(), what), now);
  };
  note(kLostPeer, counters.peers_lost > 0, "lost a peer");
  const bool has_resent = std::exchange(resends_seen_, counters.retransmits) != counters.retransmits;
  if (const Connection* link = has_resent ? network_.lossiest() : nullptr) {
    const double share = std::min(link->recent_loss(now).share(), 1.0);
    const uint64_t gravity = uint64_t{kLoss} + std::bit_width(static_cast<uint64_t>(200 * share));
    if (gravity > gravity_)
      note(
          gravity, true,
          fmt::format("had to resend up to {} of its packets to peer {}", percent_text(share), link->name()));
  }
  note(kDeadPath, network_.has_lost_a_path(), "lost one of its paths");
  note(kBlackHole, counters.mtu_black_holes > 0, "met a path that drops large packets");
  note(kDamage, counters.drop_crc > 0, "received damaged packets");
}

void Trouble::on_told(uint64_t gravity, std::string_view text, Time now) {
  if (gravity <= gravity_) return;
  gravity_ = gravity;
  text_ = text.substr(0, kLongestText);
  if (const std::optional<PeerId> next = next_hop()) {
    courier_.send(*next, {.kind = wire::SurveyRecord::Kind::kTrouble, .subject = gravity},
                  std::as_bytes(std::span(text_)), now);
  }
}

// A new ring in shared memory would slow every later poll, so a rank beside rank 0 goes by way of another
// host.
std::optional<PeerId> Trouble::next_hop() const {
  const size_t own = peers_[kSelf].rank().value_or(0);
  const size_t size = peers_.ranks();
  const size_t collector = own + kCollectors < size ? size - 1 - own % kCollectors : 0;
  std::optional<PeerId> best;
  const auto merit = [&](PeerId peer) {
    const uint32_t rank = wire::rank_in(peers_[peer].id);
    return std::tuple(rank == collector, rank == 0, rank);
  };
  for (PeerId peer = kSelf + 1; own > 0 && peer < peers_.size(); peer++) {
    if (peers_[peer].is_rank && !network_.is_local(peer) && (!best || merit(peer) > merit(*best)))
      best = peer;
  }
  return best;
}

std::string Trouble::last_word(Time now) {
  if (!context_.config.tells_of_trouble || peers_[kSelf].rank() != 0U) return "";
  look(now);
  return as_text(text_);
}

}  // namespace sluice::core
