#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/options.hpp"
#include "driver/queue.hpp"

namespace sluice {

// Loses, damages, doubles and reorders the packets that the queue receives.
std::unique_ptr<Queue> with_faults(std::unique_ptr<Queue> queue, const Faults& faults, Counters& counters);

}  // namespace sluice
