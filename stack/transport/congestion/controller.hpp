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
  bool is_marked = false;  // most of those packets had an ECN mark
  Time first_sent{};       // of those packets, or later if its peer may have waited to ack several at once
  Duration send_time{};    // what our own driver usually adds to a sample
  bool routes_differ = false;  // packets of this path have overtaken each other
};

struct AckOutcome {
  bool window_was_cut = false;
  bool began_drain = false;
  Duration least_round_trip{};  // the route is now at least this long
};

// A concept rather than a base class, as the window is read for every packet.
template <class T>
concept CongestionController = requires(T controller, const T settled, uint32_t size, uint64_t number,
                                        uint64_t in_flight, Time now, const RoundTrip round_trip,
                                        const AckEvent ack) {
  T(size, number);  // the first packet's size and number

  controller.on_sent(size, in_flight, now, round_trip);  // data has left; so many bytes were in flight before
  controller.on_limited();                               // data had to wait for the window or the pacing
  controller.on_lost(number);  // a packet with data; told before the ack that showed it
  { controller.on_ack(ack, round_trip) } -> std::same_as<AckOutcome>;

  { settled.window() } -> std::same_as<uint64_t>;  // data may leave while fewer bytes are in flight
};

}  // namespace sluice::transport
