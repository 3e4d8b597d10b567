#pragma once

#include <deque>
#include <map>

#include "pcap/replay/digest.hpp"
#include "pcap/replay/findings.hpp"
#include "stack/core/connection/connection.hpp"

namespace sluice::replay {

// One end of a connection, made of the stack's own parts, that only listens. It takes each eager message at
// once, and follows the real end's grants, which it learns from the receiver of the other direction.
class Receiver final : CompletionHandler, message::Witness, message::Transport {
 public:
  Receiver(const security::LinkSecrets& link, Tally& tally, Listener& listener);
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver() = default;

  void pair_with(Receiver& other_end) {
    other_end_ = &other_end;
    other_end.other_end_ = this;
  }

  // Its CRC holds, and it is no HELLO or WELCOME.
  void on_packet(MutableBytes frame, Time now);

  // Reports what the capture has left incomplete.
  void finish();

 private:
  struct Transfer {
    Message message;
    uint64_t granted = 0;
    bool fully_granted = false;
    std::unique_ptr<Digest> digest;  // from the first grant on
  };
  // What one grant covers. Only these are held in memory, so a message may have any size.
  struct Piece {
    wire::GrantRecord grant;
    std::unique_ptr<std::byte[]> bytes;
  };

  void on_request(const MessageInfo& message, uint64_t transfer) override;
  bool on_grant(const wire::GrantRecord& grant) override;
  bool on_one_sided(Bytes record) override;
  void on_received(const Completion& completion) override;

  // It sends nothing.
  void on_sent(const Completion& /*completion*/) override {}
  void on_send(message::Channel& /*channel*/, bool /*may_hold*/) override {}
  void reach(message::Channel& /*channel*/) override {}
  void wake(message::Channel& /*channel*/) override {}

  void take_eager_messages();
  bool follow_grants();
  void on_piece(Bytes bytes);
  void deliver(Message message, uint64_t digest);
  Message message_of(const MessageInfo& info, bool is_rendezvous) const;
  void remark(std::string_view text) { listener_.on_remark(peer_, config_.local, text); }

  Tally& tally_;
  Listener& listener_;
  SocketAddress peer_;
  core::Config config_;
  security::Identity identity_;
  message::MessageEngine engine_;
  message::Channel& channel_;
  core::ConnectionContext context_;
  core::Connection connection_;
  Receiver* other_end_ = nullptr;

  std::vector<std::byte> eager_buffer_;
  std::array<bool, 2> is_posted_{};  // the receive for tagged messages, and that for untagged ones
  std::map<uint64_t, Transfer> transfers_;
  std::deque<wire::GrantRecord> grants_;  // that are not yet part of the bulk lane
  std::deque<Piece> pieces_;              // in the lane's order
};

}  // namespace sluice::replay
