#pragma once

#include <deque>
#include <map>

#include "pcap/replay/digest.hpp"
#include "pcap/replay/findings.hpp"
#include "stack/message/record_reader.hpp"
#include "stack/security/link_secrets.hpp"
#include "stack/transport/receiver.hpp"

namespace sluice::replay {

// One end of a connection, that only listens. The stack's own parts check its packets and make records of
// them. It decides nothing, as the real end has matched and granted already: it takes each eager message at
// once, and follows the real end's grants, which it learns from the receiver of the other direction.
class Receiver {
 public:
  Receiver(const security::LinkSecrets& link, ReceiveStats& stats, Listener& listener);
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver() = default;

  void pair_with(Receiver& other_end) {
    other_end_ = &other_end;
    other_end.other_end_ = this;
  }

  // Its CRC holds, and it is no HELLO or WELCOME.
  void on_packet(MutableBytes bytes, Time now);

  // Reports what the capture has left incomplete.
  void finish();

 private:
  struct Transfer {
    Message message;
    uint32_t unscheduled = 0;
    uint64_t granted = 0;  // counted from the message's start
    bool awaits_data = false;
    bool fully_granted = false;
    bool was_matched = false;
    std::unique_ptr<Digest> digest;  // from the first bytes on

    void add(Bytes bytes);
  };
  // What one grant covers. Only these are held in memory, so a message may have any size.
  struct Piece {
    wire::GrantRecord grant;
    Range range;  // of the bulk lane
    std::unique_ptr<std::byte[]> bytes;
  };

  bool on_record(const std::byte* record);
  void on_eager(Bytes record);
  void on_request(const wire::RequestRecord& request);
  bool on_unscheduled(Bytes record);
  void on_pulled(uint64_t id);
  bool on_grant(const wire::GrantRecord& grant);
  bool on_access(Bytes record);
  bool follow_grants();
  void on_bulk(uint64_t offset, Bytes bytes);
  void finish_pieces();
  void give_up();
  void deliver(Message message, uint64_t digest);
  Message message_of(const MessageInfo& info, bool is_rendezvous) const;
  void remark(std::string_view text) { listener_.on_remark(peer_, local_, text); }

  ReceiveStats& stats_;
  Listener& listener_;
  SocketAddress peer_;
  SocketAddress local_;
  bool is_encrypted_;
  security::ReceiveKeys keys_;
  transport::Receiver lanes_{0, 0};
  BufferPool buffers_;
  message::RecordReader records_{buffers_, 0};
  Receiver* other_end_ = nullptr;
  bool saw_bye_ = false;
  bool has_given_up_ = false;  // the sender has broken the protocol

  uint64_t granted_end_ = 0;  // of the bulk lane
  std::map<uint64_t, Transfer> transfers_;
  std::deque<wire::GrantRecord> grants_;  // that are not yet part of the bulk lane
  std::deque<Piece> pieces_;              // in the lane's order
};

}  // namespace sluice::replay
