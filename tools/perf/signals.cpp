#include "tools/perf/signals.hpp"

#include <algorithm>
#include <atomic>

#include "base/clock.hpp"
#include "tools/process.hpp"

namespace sluice::tools::perf {
namespace {

constexpr Duration kTimeToEnd = 2s;

std::atomic<Time> signalled_at = kNever;

}  // namespace

void end_on_signals(std::initializer_list<int> signals) {
  catch_signals(signals, [](int) { signalled_at = std::min(signalled_at.load(), steady_now()); });
}

bool got_signal() { return signalled_at.load() != kNever; }
bool signal_is_overdue() { return steady_now() - kTimeToEnd > signalled_at.load(); }

}  // namespace sluice::tools::perf
