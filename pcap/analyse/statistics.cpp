#include "pcap/analyse/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sluice::pcap {
namespace {

constexpr double kBucketsAnOctave = 8;
constexpr Duration kLeast = 64ns;

}  // namespace

double least_share(uint64_t count, uint64_t total) {
  return std::pow(std::sqrt(static_cast<double>(count) + 1) - 1, 2) / (static_cast<double>(total) + 1);
}

void Histogram::add(Duration duration) {
  const double octaves = std::log2(std::max(duration, kLeast) / std::chrono::duration<double>(kLeast));
  const auto bucket = static_cast<size_t>(std::lround(octaves * kBucketsAnOctave));
  if (bucket >= counts_.size()) counts_.resize(bucket + 1);
  counts_[bucket]++;
  total_++;
}

void Histogram::add(const Histogram& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (size_t i = 0; i < other.counts_.size(); i++) counts_[i] += other.counts_[i];
  total_ += other.total_;
}

Duration Histogram::quantile(double share) const {
  double left = share * static_cast<double>(total_);
  for (size_t i = 0; i < counts_.size(); i++) {
    left -= counts_[i];
    if (left > 0) continue;
    return std::chrono::round<Duration>(kLeast * std::exp2(static_cast<double>(i) / kBucketsAnOctave));
  }
  return {};
}

void Timeline::Bin::operator+=(const Bin& other) {
  frames += other.frames;
  bytes += other.bytes;
  resends += other.resends;
  round_trips += other.round_trips;
  round_trip_seconds += other.round_trip_seconds;
}

void Timeline::add(Time time, const Bin& event) {
  if (bins_.empty()) start_ = time;
  const Duration since = std::max(time - start_, Duration{});
  for (; since / width_ >= kMaxBins; width_ *= 2) {
    for (size_t i = 1; i < bins_.size(); i++) bins_[i / 2] += std::exchange(bins_[i], {});
    bins_.resize((bins_.size() + 1) / 2);
  }
  const auto index = static_cast<size_t>(since / width_);
  if (index >= bins_.size()) bins_.resize(index + 1);
  bins_[index] += event;
}

void Timeline::add(Timeline other) {
  if (other.start_ < start_) std::swap(*this, other);
  for (size_t i = 0; i < other.bins_.size(); i++) add(other.start_of(i), other.bins_[i]);
}

}  // namespace sluice::pcap
