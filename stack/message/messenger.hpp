#pragma once

#include <memory>

#include "base/counters.hpp"
#include "stack/message/posted_receives.hpp"
#include "stack/message/rendezvous.hpp"
#include "stack/message/unexpected_messages.hpp"
#include "stack/wire/frame.hpp"

namespace sluice::message {

// Tagged messages in MPI's order, over one channel a peer. Peers that it gives something to send, other than
// by send(), are pushed on `ready`.
class Messenger {
 public:
  Messenger(CompletionHandler& handler, Counters& counters, PeerQueue& ready, uint64_t first_offset);

  // Made at first use, and kept for the life of the endpoint.
  Channel& channel(PeerId peer) {
    return peer < channels_.size() && channels_[peer] ? *channels_[peer] : open_channel(peer);
  }

  // For the application; see Endpoint.
  Status send(Channel& channel, const Send& send);
  Status receive(const Receive& receive);
  Status probe(const Selector& selector, MessageInfo& found, void* claim);
  Status receive_claimed(MutableBytes buffer, Ticket ticket);
  bool cancel(void* context);

  // For whatever carries a channel.
  static void read(const Channel& channel, wire::Lane lane, Range range, std::byte* out);
  void on_acked(Channel& channel, uint64_t ordered_floor, uint64_t bulk_floor);
  // The bytes start at or above the lane's last floor, and all below `floor` have now arrived.
  // False if the peer has broken the protocol.
  bool on_data(Channel& channel, wire::Lane lane, uint64_t offset, Bytes bytes, uint64_t floor);
  // Fails what depends on the peer. Unless it has said goodbye it is lost, and wildcard receives fail too.
  void on_peer_gone(Channel& channel);

  // From now on nothing is matched or completed.
  void begin_close();
  // Says goodbye, once all that we granted has arrived.
  void close_channel(Channel& channel);

 private:
  Channel& open_channel(PeerId peer);
  Status check_alive(const Selector& selector);
  void deliver(const Receive& receive, Unexpected* message);
  void deliver_eager(Channel& channel, const Receive& receive, const MessageInfo& message,
                     const std::byte* payload);
  void give_credit(Channel& channel, uint32_t amount);

  bool on_ordered(Channel& channel, uint64_t offset, Bytes bytes, uint64_t floor);
  bool on_records(Channel& channel, Bytes& bytes);
  bool on_record(Channel& channel, const std::byte* record);
  bool on_eager(Channel& channel, const wire::EagerRecord& record, const std::byte* payload);
  void on_request(Channel& channel, const wire::RequestRecord& record);
  void on_bye(Channel& channel);
  bool take_posted(const MessageInfo& message, Receive& match);
  void unpost(const Receive& receive);

  Counters& counters_;
  PeerQueue& ready_;
  uint64_t first_offset_;
  Completions completions_;
  BufferPool buffers_;
  CreditBudget budget_;
  PostedReceives posted_;
  UnexpectedMessages unexpected_;
  RendezvousSender sender_;
  RendezvousReceiver receiver_;
  std::vector<std::unique_ptr<Channel>> channels_;
  bool has_lost_a_peer_ = false;
};

}  // namespace sluice::message
