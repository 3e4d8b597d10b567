#pragma once

#include <vector>

#include "stack/message/message_engine.hpp"

namespace sluice::core {

// Carries an endpoint's channel to itself, so that sends to self follow the same rules as any other.
class Loopback final : public message::Transport {
 public:
  Loopback(message::MessageEngine& engine, message::Channel& channel) : engine_(engine), channel_(channel) {
    channel.transport = this;
  }

  void on_send(message::Channel& /*channel*/, bool /*may_hold*/) override { pump(); }
  void connect(message::Channel& /*channel*/) override {}
  void wake(message::Channel& /*channel*/) override {}

  bool has_work() const { return !channel_.outbox.empty() || channel_.bulk_out.size() > 0; }

  // Moves a bounded amount, so that the network is not kept waiting.
  void pump();

 private:
  void move(wire::Lane lane, Range pending);

  message::MessageEngine& engine_;
  message::Channel& channel_;
  std::vector<std::byte> piece_;
};

}  // namespace sluice::core
