#pragma once

#include "tools/perf/report/results.hpp"

namespace sluice::tools::perf {

// What docs/how-to/perf.md describes.
std::string json_text(const Plan& plan, const Outcome& outcome);

}  // namespace sluice::tools::perf
