#include "tools/perf/report/histogram.hpp"

#include <cmath>

namespace sluice::tools::perf {

std::vector<Percentile> Histogram::percentiles(double scale) const {
  std::vector<Percentile> result;
  for (const auto& [name, thousandths] :
       {std::pair("min", 0), {"p50", 500}, {"p90", 900}, {"p99", 990}, {"p99.9", 999}, {"max", 1000}}) {
    const uint64_t rank = std::max<uint64_t>(1, (count_ * thousandths + 999) / 1000);
    result.push_back({name, count_ == 0 ? NAN : static_cast<double>(nanoseconds_at(rank)) * scale / 1000});
  }
  return result;
}

// The shortest time has rank 1.
uint64_t Histogram::nanoseconds_at(uint64_t rank) const {
  uint64_t bucket = 0;
  for (uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++bucket];
  const uint64_t dropped = std::max<uint64_t>(bucket >> kBits, 1) - 1;
  return (bucket - (dropped << kBits)) << dropped;
}

}  // namespace sluice::tools::perf
