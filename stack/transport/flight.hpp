#pragma once

#include "base/list.hpp"
#include "base/pool.hpp"
#include "base/range.hpp"
#include "stack/wire/frame.hpp"

namespace sluice::transport {

struct SentFrame {
  uint64_t number = 0;
  Time sent{};
  Range range;  // of its lane
  uint32_t size = 0;
  wire::FrameType type = wire::FrameType::kPing;
  bool is_mtu_probe = false;
  ListHook<SentFrame> hook;

  bool has_data() const { return type != wire::FrameType::kPing; }
};

// The frames that await an ack, oldest first, and the rule that declares one lost: a later frame has been
// acknowledged, and a reordering window has passed since (RACK, RFC 8985).
class Flight {
 public:
  explicit Flight(Pool<SentFrame>& pool) : pool_(pool) {}
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;
  ~Flight() {
    while (!empty()) retire(frames_.front());
  }

  bool empty() const { return frames_.empty(); }
  uint64_t oldest() const { return frames_.front()->number; }
  // How many numbers lie between the oldest frame and this one.
  uint64_t span(uint64_t number) const { return empty() ? 0 : number - oldest(); }
  uint64_t data_bytes() const { return data_bytes_; }

  void add(const SentFrame& frame) {
    frames_.push_back(pool_.acquire(frame));
    if (frame.has_data()) data_bytes_ += frame.size;
  }

  // Calls on_acked(frame) for each frame below `complete` or in `sack`, oldest first, and forgets it.
  template <class OnAcked>
  void acknowledge(uint64_t complete, wire::SackView sack, Time now, OnAcked on_acked) {
    const uint64_t end = sack.empty() ? complete : std::max(complete, sack.end());
    for (SentFrame* frame = frames_.front(); frame && frame->number < end;) {
      SentFrame* next = frames_.next(frame);
      if (frame->number < complete || sack.contains(frame->number)) {
        if (frame->number >= acked_end_) {
          acked_end_ = frame->number + 1;
          latest_round_trip_ = now - frame->sent;
        }
        on_acked(*frame);
        retire(frame);
      }
      frame = next;
    }
  }

  // When the oldest frame will count as lost.
  Time loss_time(Duration round_trip) const {
    if (empty() || oldest() >= acked_end_) return kNever;
    return frames_.front()->sent + latest_round_trip_ +
           patience_ * std::max(round_trip / 4, kMinReorderWindow);
  }

  template <class OnLost>
  void detect_losses(Time now, Duration round_trip, OnLost on_lost) {
    while (loss_time(round_trip) <= now) {
      on_lost(*frames_.front());
      retire(frames_.front());
      if (++losses_in_a_row_ % kLossesToHalvePatience == 0) patience_ = std::max(patience_ / 2, 1);
    }
  }

  // Keeps a long silence from piling up probes. The newest stays, as an answer is still owed.
  void forget_old_probes() {
    for (SentFrame* frame = frames_.front(); frame != frames_.back();) {
      SentFrame* next = frames_.next(frame);
      if (!frame->has_data() && !frame->is_mtu_probe) retire(frame);
      frame = next;
    }
  }

  // A frame that we took for lost was only late.
  void on_needless_resend() {
    patience_ = std::min(patience_ * 2, kMaxPatience);
    losses_in_a_row_ = 0;
  }

 private:
  static constexpr Duration kMinReorderWindow = 2us;
  static constexpr int kMaxPatience = 32;
  static constexpr unsigned kLossesToHalvePatience = 16;

  void retire(SentFrame* frame) {
    if (frame->has_data()) data_bytes_ -= frame->size;
    frames_.remove(frame);
    pool_.release(frame);
  }

  Pool<SentFrame>& pool_;
  List<SentFrame> frames_;
  uint64_t data_bytes_ = 0;
  uint64_t acked_end_ = 0;
  Duration latest_round_trip_{};
  int patience_ = 1;
  unsigned losses_in_a_row_ = 0;
};

}  // namespace sluice::transport
