#pragma once

#include "stack/core/connection/connection_manager.hpp"
#include "stack/core/survey/courier.hpp"

namespace sluice::core {

// The gravest trouble that the job has met, for the line with which rank 0 ends. A rank that learns of a
// graver one passes it on, in a large job by way of a collector. A healthy job sends nothing.
class Trouble {
 public:
  Trouble(const Context& context, const PeerTable& peers, const ConnectionManager& network, Courier& courier)
      : context_(context), peers_(peers), network_(network), courier_(courier) {}

  // Call it now and then.
  void watch(Time now);
  void on_told(uint64_t gravity, std::string_view text, Time now);

  // For rank 0, as it closes. Empty if all was well.
  std::string last_word(Time now);

 private:
  // Loss is graver with each doubling.
  enum Gravity : uint8_t { kNone, kDamage, kBlackHole, kDeadPath, kLoss, kLostPeer = 32 };

  void look(Time now);
  std::optional<PeerId> next_hop() const;
  std::string own_name() const;

  Context context_;
  const PeerTable& peers_;
  const ConnectionManager& network_;
  Courier& courier_;
  uint64_t gravity_ = kNone;
  std::string text_;
  uint64_t resends_seen_ = 0;
  Time next_look_{};
};

}  // namespace sluice::core
