#include "stack/transport/path/path_mtu.hpp"

#include <algorithm>

#include "stack/wire/packet.hpp"

namespace sluice::transport {
namespace {

constexpr uint8_t kProbeTries = 5;
constexpr uint8_t kBlackHoleStrikes = 5;
constexpr uint32_t kResolution = 16;
// The pause between searches doubles: a short first one mends a search that stray loss misled.
constexpr Duration kFirstRest = 1s;
constexpr Duration kLongestRest = 10min;

}  // namespace

PathMtu::PathMtu(uint32_t ceiling)
    : size_(std::min(ceiling, wire::kEthernetPacket)),
      ceiling_(ceiling),
      too_big_(ceiling + 1),
      rest_(kFirstRest) {}

uint32_t PathMtu::start_probe() {
  probing_ = true;
  hungry_ = false;
  if (too_big_ > ceiling_) return ceiling_;
  if (size_ < wire::kEthernetPacket && too_big_ > wire::kEthernetPacket) return wire::kEthernetPacket;
  return (size_ + too_big_) / 2;
}

void PathMtu::on_probe_acked(uint32_t size, Time now) {
  probing_ = false;
  lost_probes_ = 0;
  size_ = std::max(size_, size);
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
  next_search_ = now + rest_;
  rest_ = std::min(2 * rest_, kLongestRest);
}

// A strike is a whole round trip in which large packets were lost, while smaller ones brought the news.
bool PathMtu::on_data_lost(uint32_t size, uint64_t number, uint64_t next_number) {
  if (size <= wire::kMinPacket || size > size_ || number < next_strike_from_) return false;
  next_strike_from_ = next_number;
  suspect_size_ = std::min(suspect_size_, size);
  if (++strikes_ < kBlackHoleStrikes) return false;
  size_ = suspect_size_ > wire::kEthernetPacket ? wire::kEthernetPacket : wire::kMinPacket;
  too_big_ = ceiling_ + 1;
  next_search_ = {};
  rest_ = kFirstRest;
  clear_strikes();
  return true;
}

void PathMtu::clear_strikes() {
  strikes_ = 0;
  suspect_size_ = kNoSuspect;
}

}  // namespace sluice::transport
