#pragma once

#include "tests/sim/pair.hpp"

namespace sluice::sim {

// Keeps a's messages flowing to b, and checks each.
class Stream {
 public:
  explicit Stream(Pair& pair, size_t message = 256 * 1024, size_t at_once = 8)
      : pair_(pair), payload_(pattern(message)) {
    buffers_.resize(at_once, std::vector<std::byte>(message));
    pair.b.received.clear();
    pair.b.after_poll = [this] {
      for (const Completion& done : std::exchange(pair_.b.received, {})) {
        ASSERT_EQ(done.status, Status::kOk);
        ASSERT_TRUE(buffers_[done.ticket.cookie] == payload_);
        longest_gap_ =
            std::max(longest_gap_, pair_.network.now() - std::exchange(last_arrival_, pair_.network.now()));
        messages_++;
        post(done.ticket.cookie);
      }
    };
    for (size_t i = 0; i < at_once; i++) post(i);
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { pair_.b.after_poll = nullptr; }

  double gigabits_over(Duration time) {
    const uint64_t before = messages_;
    pair_.network.run_for(time);
    return static_cast<double>(8 * (messages_ - before) * payload_.size()) /
           static_cast<double>(time.count());
  }
  // The longest time without a message.
  Duration stall_over(Duration time) {
    longest_gap_ = {};
    pair_.network.run_for(time);
    return std::max(longest_gap_, pair_.network.now() - last_arrival_);
  }

 private:
  void post(uint64_t slot) {
    std::ranges::fill(buffers_[slot], std::byte{0});
    pair_.b.post(Receive{{pair_.b.peer(pair_.a)}, buffers_[slot], {nullptr, slot}});
    pair_.a.send(pair_.b, payload_);
    pair_.a.sent.clear();
  }

  Pair& pair_;
  std::vector<std::byte> payload_;
  std::vector<std::vector<std::byte>> buffers_;
  uint64_t messages_ = 0;
  Time last_arrival_{};
  Duration longest_gap_{};
};

inline std::vector<core::PathStats> paths_of(const Host& host) { return host.core.peer_stats().at(0).paths; }

}  // namespace sluice::sim
