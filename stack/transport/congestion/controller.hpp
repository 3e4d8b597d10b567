#pragma once

#include <concepts>
#include <cstdint>

#include "stack/transport/path/round_trip.hpp"

// What a congestion controller is told, and what it decides. A Path has one, and nothing else calls it.
namespace sluice::transport {

// An ack has covered packets that were in flight.
struct AckEvent {
  Time now{};
  uint64_t newest = 0;       // the highest number that it acknowledged
  uint64_t next_number = 0;  // of our next packet
  unsigned packets = 0;
  uint32_t packet_size = 0;  // of a full one
  RoundTripSample sample;
};

struct AckOutcome {
  bool window_was_cut = false;
  bool route_is_longer = false;  // so the least round trip no longer holds
};

// A concept rather than a base class, as the window is read for every packet.
template <class T>
concept CongestionController = requires(T controller, const T settled, uint32_t size, uint64_t number,
                                        Time now, const RoundTrip round_trip, const AckEvent ack) {
  T(size, number);  // the first packet's size and number

  controller.on_sent(size, now, round_trip);  // a packet with data has left
  controller.on_limited();                    // data had to wait for the window or the pacing
  controller.on_lost();                       // a packet with data; told before the ack that showed it
  { controller.on_ack(ack, round_trip) } -> std::same_as<AckOutcome>;

  { settled.window() } -> std::same_as<uint64_t>;   // data may leave while fewer bytes are in flight
  { settled.paced_until() } -> std::same_as<Time>;  // and not before this
};

}  // namespace sluice::transport
