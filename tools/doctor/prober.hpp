#pragma once

#include <deque>
#include <vector>

#include "base/time.hpp"
#include "driver/queue.hpp"

namespace sluice::tools {

// What one host has found out about its path to another. Sizes are of UDP payloads.
struct Path {
  SocketAddress peer;
  uint32_t full_size = 0;  // the largest that both interfaces take; 0 if it is not to be tested
  uint8_t rail = 0;

  bool heard = false;    // something has come from the peer
  uint32_t largest = 0;  // of the probes that the peer has answered
  bool settled = false;  // nothing larger passes
  uint32_t samples_sent = 0;
  uint32_t samples_answered = 0;
};

// Tries the paths to other hosts' probers, straight on a queue of datagrams: the stack would repair and hide
// what is looked for.
//
// It goes in steps. Each sends a probe and then a small marker, and ends with the marker's answer. So a probe
// that is missing then was lost, however slow the hosts are. Steps first search for the largest size that
// passes, and then sample the loss at that size.
class Prober {
 public:
  // Hosts share the token, and know each other by their place in `paths`.
  Prober(Queue& queue, uint64_t token, size_t self, const std::vector<Path>& paths);

  // Until every path is known or the time is up.
  void probe();
  // Answers others for a moment.
  void serve();

  const Path& path(size_t host) const { return tests_[host].path; }

 private:
  enum class Kind : uint32_t { kProbe, kSample, kMarker };

  struct Header {
    uint64_t token = 0;
    uint32_t sender = 0;
    uint32_t step = 0;
    uint32_t size = 0;  // of the probe, also in its answer
    Kind kind = Kind::kMarker;
    uint32_t is_answer = 0;
    uint32_t crc = 0;  // of the whole datagram, with zero here
  };

  struct Test {
    Path path;
    uint32_t too_big = 0;
    uint32_t trying = 0;
    uint32_t misses = 0;
    uint32_t step = 0;
    bool awaits_marker = false;
    Time next_step{};

    bool is_done() const;
    void end_step();
  };

  struct Outgoing {
    Header header;
    const Path* to = nullptr;
    uint32_t hints = 0;
  };

  void start_step(Test& test, Time now);
  void take(const PacketBuffer& packet);
  void flush();

  Queue& queue_;
  uint64_t token_;
  uint32_t self_;
  std::vector<Test> tests_;
  std::deque<Outgoing> outgoing_;
  std::span<PacketBuffer> loan_;
};

}  // namespace sluice::tools
