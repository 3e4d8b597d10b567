#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace sluice::transport {

struct Loss {
  uint64_t resends = 0;
  uint64_t packets = 0;

  double share() const {
    return packets == 0 ? 0 : static_cast<double>(resends) / static_cast<double>(packets);
  }
  // More than chance, or a sound network, would give.
  bool is_heavy() const { return resends >= 10 && share() >= 0.005; }
};

// A link's loss of late. Both counts halve every few seconds, and only a resend does any work.
class LossMeter {
 public:
  explicit LossMeter(uint64_t first_number) : first_number_(static_cast<uint32_t>(first_number)) {}

  // `number` is that of the link's next packet.
  Loss read(uint64_t number, Time now) const {
    const int halvings = std::min<int>(static_cast<uint16_t>(period_of(now) - period_), 32);
    return {uint64_t{resends_} >> halvings,
            uint64_t{static_cast<uint32_t>(number - first_number_)} >> halvings};
  }

  void on_resend(uint64_t number, Time now) {
    Loss loss = read(number, now);
    if (loss.resends == UINT16_MAX) loss = {loss.resends / 2, loss.packets / 2};
    first_number_ = static_cast<uint32_t>(number - loss.packets);
    resends_ = static_cast<uint16_t>(loss.resends + 1);
    period_ = period_of(now);
  }

 private:
  static uint16_t period_of(Time now) { return static_cast<uint16_t>(now / 8s); }

  // Every idle link holds these, so they are small.
  uint32_t first_number_;
  uint16_t resends_ = 0;
  uint16_t period_ = 0;
};

}  // namespace sluice::transport
