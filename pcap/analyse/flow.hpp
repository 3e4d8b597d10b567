#pragma once

#include <map>

#include "base/range.hpp"
#include "pcap/analyse/statistics.hpp"
#include "pcap/decode/decoder.hpp"
#include "stack/transport/replay_window.hpp"

namespace sluice::pcap {

#define SLUICE_FLOW_COUNTS(X)                                    \
  X(frames) /* valid ones, each counted once */                  \
  X(bytes)                                                       \
  X(lost)                                                        \
  X(resent)                                                      \
  X(reordered)                                                   \
  X(duplicated)                                                  \
  X(damaged)                                                     \
  X(wild)     /* numbered far from the rest, under a good CRC */ \
  X(doubtful) /* the same, with no CRC to check */               \
  X(mirrored) /* duplicates that the capture made */             \
  X(missed)   /* packets that arrived, but that the capture did not get */

struct FlowCounts {
#define SLUICE_DECLARE(name) uint64_t name = 0;
  SLUICE_FLOW_COUNTS(SLUICE_DECLARE)
#undef SLUICE_DECLARE

  void operator+=(const FlowCounts& other);

  // Near the sender a loss shows only as a resend.
  uint64_t casualties() const { return std::max(lost + damaged, resent); }
  double loss_share() const;
  uint64_t unexplained_resends() const;
};

// The part of a flow that went from one socket to another.
struct RouteCounts {
  uint64_t frames = 0;
  uint64_t bytes = 0;
  uint64_t end = 0;  // of its packet numbers
};

// What is known of one direction of a connection.
struct Flow {
  Path path;
  Protocol protocol = Protocol::kSluice;
  FlowCounts counts;
  Range numbers;
  Histogram round_trips;
  Timeline timeline;
  std::map<Path, RouteCounts> routes;  // from version 2 on
};

// One flow from what each file shows of it: pieces that follow each other, and the same from other places.
Flow joined(std::vector<Flow> pieces);

// Tells packets apart by their bytes. A CRC would not: over a damaged packet it depends on the damage alone.
size_t fingerprint(Bytes packet);

struct NumberedPacket {
  wire::Header header;  // of a usNIC frame, only the number and the length
  Time time;
  bool is_checked = false;  // its CRC holds
};

// Follows a flow through one file.
class FlowTracker {
 public:
  FlowTracker(const Path& path, Protocol protocol, bool keeps_timeline)
      : flow_{path, protocol}, keeps_timeline_(keeps_timeline) {}

  // Lets each of the two see the other's acks, unless one has a partner already. Each sends to where the
  // other listens, which names the flows.
  void pair_with(FlowTracker& reverse, const Path& path);

  // The packets from now on came that way. Returns whether it is a new one.
  bool follow(const Path& path);

  // The handshake was captured, so the flow's first number is 0.
  void on_handshake() { saw_handshake_ = true; }

  void on_packet(const NumberedPacket& packet, wire::SackView sack);
  void on_usnic_frame(const UsnicFrame& packet, size_t length, Time time);
  void on_damaged(Bytes packet);

  void on_end();

  std::optional<uint32_t> usnic_sender() const { return usnic_sender_; }
  uint64_t numbered() const { return numbered_; }
  // So many of the numbers that it skips may have gone to other flows.
  void excuse_gaps(uint64_t count) { gaps_ -= std::min(gaps_, count); }

  Flow finish();

 private:
  struct Lane {
    bool started = false;
    uint64_t end = 0;
    int64_t unseen = 0;  // bytes before `end` that no packet has shown

    void add(const wire::Header& header);
  };

  struct Timed {
    uint64_t number;
    Time time;
  };

  struct Recent {
    size_t fingerprint;
    Time time;
  };

  // usNIC has no CRC, and its numbers do jump.
  bool is_trusted(bool is_checked) const { return is_checked || flow_.protocol == Protocol::kUsnic; }
  bool is_far(const NumberedPacket& packet) const;
  void settle_held(bool is_confirmed);
  void count_wild(bool is_checked, uint64_t copies);
  void take(const NumberedPacket& packet, wire::SackView sack);
  void take_usnic(const NumberedPacket& packet);
  bool is_usnic_copy(Bytes packet, Time time);
  bool take_number(uint64_t number);
  void count(size_t bytes, bool is_resend, Time time);
  void on_ack(uint32_t ack, wire::SackView sack, Time time);
  bool gaps_are_the_captures() const;

  Flow flow_;
  bool keeps_timeline_;
  bool saw_handshake_ = false;
  FlowTracker* reverse_ = nullptr;
  std::pair<const Path, RouteCounts>* route_ = nullptr;  // of the flow
  std::optional<transport::ReplayWindow> seen_;
  uint64_t gaps_ = 0;
  uint64_t gaps_from_damage_ = 0;
  std::optional<size_t> last_damaged_;  // its fingerprint
  std::optional<uint64_t> first_gap_;
  uint64_t acked_ = 0;
  uint64_t numbered_ = 0;  // distinct numbers
  bool is_first_checked_ = false;
  std::optional<NumberedPacket>
      held_;  // far from the rest, until the next packet shows whether the flow follows
  uint64_t held_copies_ = 0;
  std::array<Lane, 2> lanes_;
  std::optional<Timed> timed_;  // one packet at a time

  std::optional<uint32_t> usnic_sender_;  // its rank
  std::vector<Recent> usnic_recent_;
  FlowCounts usnic_copies_;  // a mirror's if most packets have one, or else quick resends
};

}  // namespace sluice::pcap
