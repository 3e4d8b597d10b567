#pragma once

#include <utility>

#include "pcap/replay/replay.hpp"

namespace sluice::replay {

// The text that `sluice replay` prints. It depends on nothing but the capture and the keys.
class Listing final : public Listener {
 public:
  // What follows happens at this frame.
  void move_to(uint64_t frame, Time time);

  void on_delivered(const Message& message) override;
  void on_access(SocketAddress from, SocketAddress to, const wire::AccessRecord& access,
                 uint64_t digest) override;
  void on_reply(SocketAddress from, SocketAddress to, const wire::ReplyRecord& reply,
                uint64_t digest) override;
  void on_unfinished(const Message& message, bool was_matched) override;
  void on_remark(SocketAddress from, SocketAddress to, std::string_view remark) override;

  void sum_up(const Replay& replay, bool has_keys);

  // The lines since the last call.
  std::string take() { return std::exchange(text_, {}); }

 private:
  void add_line(SocketAddress from, SocketAddress to, std::string_view what);
  void add_stats(const pcap::Socket& socket, const ReceiveStats& stats);
  void add_count(uint64_t count, std::string_view what, std::string_view rest);

  std::string text_;
  uint64_t frame_ = 0;
  std::optional<Time> start_;
  Duration elapsed_{};
};

}  // namespace sluice::replay
