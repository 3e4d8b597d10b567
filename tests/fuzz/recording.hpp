#pragma once

#include <string>

#include "tests/fuzz/packet_session.hpp"

namespace sluice::fuzz {

inline constexpr SocketAddress kTarget{0x0a000001, 7000};
inline constexpr SocketAddress kPeer{0x0a000002, 7000};
inline constexpr uint16_t kRegionSize = 4096;

// A packet that crossed the wire, or a call that the target's application made.
struct Event {
  Time time{};
  Step step = Step::kWholePacket;
  uint16_t size = 0;  // of a call's buffer
  Packet packet;
  bool to_target = false;
};

// A short job of two simulated hosts. The target makes only the calls that a PacketSession can make.
struct Recording {
  std::string name;
  unsigned loss_percent = 0;
  std::vector<Event> events;
  std::string key_log;
  wire::AddressBytes address{};  // the target's
  Counters counters;             // the target's
};

// One for each kind of traffic, on a clean wire and on one that loses packets.
std::vector<Recording> record_jobs();

}  // namespace sluice::fuzz
