#pragma once

#include <vector>

#include "base/time.hpp"

// Summaries whose size does not grow with the capture.
namespace sluice::pcap {

// For ranking: the least share that could have given `count` by chance (a Poisson bound of two deviations),
// so that a few on an idle link do not outrank steady loss on a busy one.
double least_share(uint64_t count, uint64_t total);

// Keeps durations to within 5%.
class Histogram {
 public:
  void add(Duration duration);
  void add(const Histogram& other);

  bool empty() const { return total_ == 0; }
  Duration quantile(double share) const;

 private:
  std::vector<uint32_t> counts_;
  uint64_t total_ = 0;
};

// A flow's history in bins of one width, which doubles whenever they run out.
class Timeline {
 public:
  struct Bin {
    uint64_t frames = 0;
    uint64_t bytes = 0;
    uint64_t resends = 0;
    uint64_t round_trips = 0;
    double round_trip_seconds = 0;  // their sum

    void operator+=(const Bin& other);
  };

  void add(Time time, const Bin& event);
  void add(Timeline other);

  const std::vector<Bin>& bins() const { return bins_; }
  Duration width() const { return width_; }
  Time start_of(size_t bin) const { return start_ + static_cast<int64_t>(bin) * width_; }

 private:
  static constexpr int64_t kMaxBins = 256;

  std::vector<Bin> bins_;
  Time start_{};
  Duration width_ = 8us;
};

}  // namespace sluice::pcap
