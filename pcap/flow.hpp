#pragma once

#include "base/range.hpp"
#include "pcap/decoder.hpp"
#include "pcap/statistics.hpp"
#include "stack/security/replay_window.hpp"

namespace sluice::pcap {

#define SLUICE_FLOW_COUNTS(X)                        \
  X(frames) /* sound ones, each counted once */      \
  X(bytes)                                           \
  X(lost)                                            \
  X(resent)                                          \
  X(reordered)                                       \
  X(duplicated)                                      \
  X(damaged)                                         \
  X(mirrored) /* duplicates that the capture made */ \
  X(missed)   /* frames that arrived, but that the capture did not get */

struct FlowCounts {
#define SLUICE_DECLARE(name) uint64_t name = 0;
  SLUICE_FLOW_COUNTS(SLUICE_DECLARE)
#undef SLUICE_DECLARE

  void operator+=(const FlowCounts& other);

  // Near the sender a loss shows only as a resend.
  uint64_t casualties() const { return std::max(lost + damaged, resent); }
  double loss_share() const;
};

// What is known of one direction of a connection.
struct Flow {
  Path path;
  Protocol protocol = Protocol::kSluice;
  FlowCounts counts;
  Range numbers;
  Histogram round_trips;
  Timeline timeline;

  // Takes in what another file shows: a later piece of the flow, or the same piece from another place.
  void merge(Flow other);
};

// Follows a flow through one file.
class FlowTracker {
 public:
  FlowTracker(const Path& path, Protocol protocol, bool keeps_timeline)
      : flow_{path, protocol}, keeps_timeline_(keeps_timeline) {}

  // Lets each of the two see the other's acks, unless `reverse` has a partner already.
  void pair_with(FlowTracker& reverse);

  // The handshake was captured, so the flow's first number is 0.
  void on_greeting() { saw_greeting_ = true; }

  // False if the number is too far from the others to be this flow's.
  bool on_frame(const wire::Header& header, wire::SackView sack, Time time);
  void on_usnic_frame(const UsnicFrame& frame, size_t length, Time time);
  void on_damaged(Bytes frame);

  Flow finish();

 private:
  struct Lane {
    bool started = false;
    uint64_t end = 0;
    int64_t unseen = 0;  // bytes before `end` that no frame has shown

    void add(const wire::Header& header);
  };

  struct Timed {
    uint64_t number;
    Time time;
  };

  bool is_near(uint64_t number);
  bool take_number(uint64_t number);
  void count(size_t bytes, bool is_resend, Time time);
  void on_ack(uint32_t ack, wire::SackView sack, Time time);
  bool gaps_are_the_captures() const;

  Flow flow_;
  bool keeps_timeline_;
  bool saw_greeting_ = false;
  FlowTracker* reverse_ = nullptr;
  std::optional<security::ReplayWindow> seen_;
  uint64_t gaps_ = 0;
  uint64_t gaps_from_damage_ = 0;
  std::optional<uint32_t> last_damaged_;  // its CRC, as it is
  std::optional<uint64_t> first_gap_;
  uint64_t acked_ = 0;
  unsigned far_in_a_row_ = 0;
  std::array<Lane, 2> lanes_;
  std::optional<Timed> timed_;  // one frame at a time
};

}  // namespace sluice::pcap
