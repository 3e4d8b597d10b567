#pragma once

#include <array>
#include <optional>

#include "base/ip/locator.hpp"
#include "base/time.hpp"

namespace sluice::transport {

// What has been acknowledged of the packets that took one way.
struct AckMark {
  uint64_t end = 0;  // one past the highest number
  Time at = kLongAgo;

  void on_acked(uint64_t number, Time now) { *this = {std::max(end, number + 1), now}; }
};

// Spreads a busy path's runs of packets over the source ports in turn. It passes over a port whose last run
// has not come back, and rests one that is slower than the others or loses packets. A port carries data only
// once a challenge on it has been answered.
class Spray {
 public:
  Spray() = default;
  // `home` is known to work.
  Spray(uint8_t ports, uint8_t home, AckMark acked);

  // The port for the next run.
  uint8_t pick(Duration round_trip, Time now);
  // Nothing is known of its delay, or nothing good, so it gets a short run.
  bool is_on_trial(uint8_t port) const { return ports_[port].is_on_trial; }
  // Acks take every port that works in turn. The first to arrive makes up for any that are slow.
  uint8_t pick_for_ack(Time now);
  // A port that is now due for a challenge.
  std::optional<uint8_t> take_unproven(Time now) {
    return now < next_challenge_ ? std::nullopt : find_unproven(now);
  }

  const AckMark& acked(uint8_t port) const { return ports_[port].acked; }
  void on_sent(uint8_t port, uint64_t number) { ports_[port].sent_end = number + 1; }
  void on_acked(uint8_t port, uint64_t number, bool was_overtaken, Time now) {
    has_reordered_ |= was_overtaken;
    ports_[port].acked.on_acked(number, now);
    ports_[port].is_on_trial = false;
  }
  // Asks for a challenge on that port, and on each whose last packet of data is below `end` and has not come
  // back.
  void check_overtaken(uint8_t port, uint64_t end);
  std::optional<uint8_t> take_overtaken();
  // The challenge with that number has come through.
  void on_answered(uint8_t port, uint64_t number, Time now);
  // Its packets took so much longer than most.
  void on_slow(uint8_t port, Duration excess, Duration round_trip, Time now);
  void on_lost(uint8_t port, uint64_t number, Duration round_trip, Time now);
  void on_silent(uint8_t port, Time now);

  bool has_reordered() const { return has_reordered_; }
  unsigned proven_ports() const;
  Time used_at() const { return used_at_; }

  Time wanted_until{};  // where only congestion is a reason to spray

 private:
  struct Port {
    AckMark acked;
    uint64_t sent_end = 0;  // one past the number of its last packet of data
    Time rests_until = kLongAgo;
    uint8_t strikes = 0;  // lossy runs or unanswered challenges in a row
    bool is_proven = false;
    bool is_on_trial = true;
    bool has_lost = false;  // a packet of its last run
  };

  std::optional<uint8_t> find_unproven(Time now);
  static Duration strike(Port& port, Duration first_rest);

  std::array<Port, kMaxSourcePorts> ports_{};
  Time used_at_{};
  Time next_challenge_ = kLongAgo;
  uint32_t overtaken_ = 0;  // a bit for each port
  uint8_t count_ = 0;
  uint8_t last_ = 0;
  uint8_t last_for_ack_ = 0;
  bool has_reordered_ = false;
};

}  // namespace sluice::transport
