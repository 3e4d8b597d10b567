#pragma once

// The results as text, piece by piece as they come.

#include "tools/perf/report/results.hpp"

namespace sluice::tools::perf {

std::string introduction(const Plan& plan, const std::vector<EndState>& ends);

// The row of the newest result, under a heading if it is the first of its mode.
std::string newest_row(const std::vector<Result>& results);

std::string summary(const Plan& plan, const Outcome& outcome);

}  // namespace sluice::tools::perf
