#pragma once

#include <initializer_list>

namespace sluice::tools::perf {

// From now on these only ask the run to end.
void end_on_signals(std::initializer_list<int> signals);
bool got_signal();
// Whether an orderly end has had its time since then.
bool signal_is_overdue();

}  // namespace sluice::tools::perf
