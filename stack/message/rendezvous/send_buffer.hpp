#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/pool.hpp"
#include "base/time.hpp"
#include "stack/message/channel.hpp"
#include "stack/message/completions.hpp"

namespace sluice::message {

// Holds copies of standard sends that lack credit, so that those sends complete. Programs that grew up on TCP
// count on that, and a copy is better than a hang.
//
// A copy costs time, and leaves its transfer to the progress thread if the caller goes on to compute. So a
// send that is not copied at once first waits a moment for credit or its receive. And the buffer grows past
// its usual size only while it does not drain, so that a receiver that is merely slow still holds its sender
// back.
class SendBuffer {
 public:
  static constexpr uint64_t kUsualSize = 32 << 20;
  static constexpr uint64_t kCap = 256 << 20;

  // The line for a send to `receiver` that waits at the cap.
  static std::string full_text(std::string_view receiver);

  SendBuffer(BufferPool& buffers, Completions& completions) : buffers_(buffers), completions_(completions) {}

  bool has_room(size_t size) const { return used_ + credit_cost(size) <= limit_; }
  void copy(Channel& channel, Outgoing& transfer);
  void release(Channel& channel, const Outgoing& transfer);

  // Copies the transfer and completes its send, unless cancel_copy() comes first.
  void defer_copy(Channel& channel, Outgoing& transfer);
  void cancel_copy(Outgoing& transfer);
  // An inject found no room, and will be tried again.
  void on_refused(PeerId peer) { refused_ = peer; }

  Time deadline() const { return deferred_.empty() && !refused_ ? kNever : next_pass_; }
  void on_timer(Time now);

  // The peer of a send that has been blocked at the cap, with nothing received, since before `time`.
  std::optional<PeerId> full_since(Time time) const {
    return deadline() != kNever && full_since_ < time ? std::optional(full_for_) : std::nullopt;
  }

  void check_invariants(const Holdings& held) const;

 private:
  void make_deferred_copies();

  BufferPool& buffers_;
  Completions& completions_;
  Pool<DeferredCopy> pool_;
  List<DeferredCopy> deferred_;
  std::optional<PeerId> refused_;
  uint64_t used_ = 0;
  uint64_t limit_ = kUsualSize;
  uint64_t pass_ = 0;
  bool drained_ = false;  // a copy was released since the last pass
  Time next_pass_{};
  Time full_since_ = kNever;
  PeerId full_for_ = 0;
};

}  // namespace sluice::message
