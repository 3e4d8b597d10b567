#include "stack/transport/path/path_mtu.hpp"

#include <algorithm>

namespace sluice::transport {
namespace {

constexpr uint8_t kProbeTries = 5;
constexpr uint8_t kBlackHoleStrikes = 5;
constexpr uint32_t kResolution = 16;
// The pause between searches doubles: a short first one mends a search that stray loss misled.
constexpr Duration kFirstSearchGap = 1s;
constexpr Duration kLongestSearchGap = 10min;

}  // namespace

PathMtu::PathMtu(uint32_t ceiling, uint32_t usual)
    : usual_(usual), size_(std::min(ceiling, usual)), ceiling_(ceiling), too_big_(ceiling + 1) {}

uint32_t PathMtu::start_probe() {
  probing_ = true;
  hungry_ = false;
  if (too_big_ > ceiling_) return ceiling_;
  if (size_ < usual_ && too_big_ > usual_) return usual_;
  return (size_ + too_big_) / 2;
}

void PathMtu::on_probe_acked(uint32_t size, Time now) {
  probing_ = false;
  lost_probes_ = 0;
  size_ = std::max<uint16_t>(size_, size);
  rest_if_found(now);
}

void PathMtu::on_probe_lost(uint32_t size, Time now) {
  probing_ = false;
  if (++lost_probes_ < kProbeTries) return;
  lost_probes_ = 0;
  too_big_ = size;
  rest_if_found(now);
}

void PathMtu::rest_if_found(Time now) {
  if (size_ + kResolution < too_big_) return;
  too_big_ = ceiling_ + 1;
  next_search_ = now + std::min(kFirstSearchGap * (1 << searches_), kLongestSearchGap);
  searches_ = std::min<uint8_t>(searches_ + 1, 10);
}

// A strike is a whole round trip in which large packets were lost, while smaller ones brought the news.
bool PathMtu::on_data_lost(uint32_t size, uint64_t number, uint64_t next_number) {
  if (size <= wire::kMinPacket || size > size_ || number < next_strike_from_) return false;
  next_strike_from_ = next_number;
  suspect_size_ = std::min<uint16_t>(suspect_size_, size);
  if (++strikes_ < kBlackHoleStrikes) return false;
  size_ = suspect_size_ > usual_ ? usual_ : wire::kMinPacket;
  too_big_ = ceiling_ + 1;
  next_search_ = {};
  searches_ = 0;
  clear_strikes();
  return true;
}

void PathMtu::clear_strikes() {
  strikes_ = 0;
  suspect_size_ = kNoSuspect;
}

}  // namespace sluice::transport
