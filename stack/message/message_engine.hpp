#pragma once

#include <functional>
#include <memory>
#include <set>

#include "base/counters.hpp"
#include "stack/message/matching/posted_receives.hpp"
#include "stack/message/matching/unexpected_messages.hpp"
#include "stack/message/one_sided/one_sided.hpp"
#include "stack/message/pending.hpp"
#include "stack/message/rendezvous/receiver.hpp"
#include "stack/message/rendezvous/sender.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::message {

// Tagged messages in MPI's order, over one channel a peer.
//
// This is where a receive is matched. A new receive searches the UnexpectedMessages, in receive(). A new
// message searches the PostedReceives, in take_posted().
class MessageEngine {
 public:
  // A new channel has `transport`, until someone gives it another.
  MessageEngine(CompletionHandler& handler, Counters& counters, Transport& transport, uint64_t first_offset);

  // Made at first use, and kept for the life of the endpoint.
  Channel& channel(PeerId peer) {
    return peer < channels_.size() && channels_[peer] ? *channels_[peer] : open_channel(peer);
  }

  const Channel* find_channel(PeerId peer) const {
    return peer < channels_.size() ? channels_[peer].get() : nullptr;
  }

  // For a driver whose receive buffer is small.
  void limit_grants_to(uint64_t bytes) { receiver_.limit_grants_to(bytes); }

  // For the application; see Endpoint.
  Status send(Channel& channel, const Send& send);
  Status receive(const Receive& receive);
  Status probe(const Selector& selector, MessageInfo& found, void* claim);
  Status receive_claimed(MutableBytes buffer, Ticket ticket);
  bool cancel(void* context);
  bool is_receiving(const void* context) const;
  Status access(Channel& channel, const Access& access);
  void expose(const Regions* regions) { regions_ = regions; }
  void ack_peer_failures() { has_lost_a_peer_ = false; }
  Status state_of(PeerId peer) const {
    const Channel* used = find_channel(peer);
    return used ? used->life.status() : Status::kOk;
  }
  void keep_wildcards_on_failure() { keeps_wildcards_ = true; }
  void fail_wildcards(uint64_t tag, uint64_t ignore);

  // When to call on_timer(). Once closing, the buffers of open sends may be gone.
  Time deadline() const { return closing_ ? kNever : send_buffer_.deadline(); }
  void on_timer(Time now) { send_buffer_.on_timer(now); }
  const SendBuffer& send_buffer() const { return send_buffer_; }

  // It changes whenever bytes of any lane come or are acknowledged.
  uint64_t traffic() const { return traffic_; }

  // For reports. Operations are stamped with the time that was last given here.
  void set_time(Time now) { now_ = now; }
  PendingOperations pending() const;
  // The peer that a waiting application most likely waits for, or kAnyPeer.
  PeerId awaited_peer() const;
  // It changes whenever the application starts an operation, or a message comes.
  uint64_t operations() const {
    return counters_.tx_messages + counters_.rx_messages + counters_.one_sided_operations +
           posted_.ever_added();
  }
  // It must not call back in.
  std::function<void(PeerId, const wire::SurveyRecord&, Bytes)> on_survey_record;

  // For transports.
  static void read(const Channel& channel, wire::Lane lane, Range range, std::byte* out);
  static void put_urgent_credit(Channel& channel);
  void on_acked(Channel& channel, uint64_t ordered_acked, uint64_t bulk_acked);
  // The bytes start at or above the last call's `contiguous_end`, and all below this one's have now arrived.
  // False if the peer has broken the protocol.
  bool on_data(Channel& channel, wire::Lane lane, uint64_t offset, Bytes bytes, uint64_t contiguous_end);
  // Requests need no credit, so a peer could send any number. Its transport pauses it while very many
  // messages are unreceived and nothing here waits for more; whatever waits lifts the pause, so it cannot
  // deadlock.
  bool is_flooded(const Channel& channel) const {
    return unexpected_.size() >= kFloodMessages && channel.unexpected >= kFloodShare && !waits_for(channel);
  }
  // A probe that found nothing counts as waiting until this call.
  void forget_probes() { probing_ = false; }
  // A peer that has sent BYE while a receive still names it.
  std::optional<PeerId> closed_but_awaited();

  // Fails what depends on the peer. Unless it has sent BYE it is lost, and wildcard receives fail too,
  // if it is not of another job.
  void on_disconnect(Channel& channel);

  // From now on nothing is matched or completed.
  void begin_close();
  // Sends BYE, once all that we granted has arrived and our accesses are answered.
  void close_channel(Channel& channel);

  void check_invariants() const;

 private:
  static constexpr size_t kFloodMessages = 128 * 1024;
  static constexpr size_t kFloodShare = 256;

  [[gnu::cold]] Channel& open_channel(PeerId peer);
  bool waits_for(const Channel& channel) const;
  [[gnu::noinline]] Status send_request(Channel& channel, const Send& send, uint8_t flags);
  void send_with_grants(Channel& channel, const Send& send, uint8_t flags);
  bool send_without_credit(Channel& channel, const Send& send, uint8_t flags);
  template <class Wanted>
  void fail_posted(Wanted wanted);
  void note_failed_probe(const Selector& selector);
  bool is_probing() const;
  Status check_alive(const Selector& selector);
  [[gnu::cold]] void receive_multi(Receive receive);
  Status post(const Receive& receive);
  void complete_acked_sends(Channel& channel, uint64_t contiguous_end, Status status);
  void deliver(const Receive& receive, Unexpected* message);
  void deliver_eager(Channel& channel, const Receive& receive, const MessageInfo& message,
                     const std::byte* payload);
  void on_credit_due(Channel& channel, uint64_t message_size);
  static void put_credit(Channel& channel);

  bool on_record(Channel& channel, const std::byte* record);
  bool on_eager(Channel& channel, const std::byte* eager);
  void keep_unexpected(const Channel& channel, const std::byte* eager);
  void on_request(Channel& channel, const wire::RequestRecord& record);
  bool on_unscheduled(Channel& channel, const std::byte* data);
  void on_starved(Channel& channel);
  void on_credit(Channel& channel, const wire::CreditRecord& record);
  [[gnu::cold]] void on_bye(Channel& channel);
  const Receive* take_posted(Channel& channel, const MessageInfo& message);
  size_t& posted_count(PeerId peer) { return peer == kAnyPeer ? posted_for_any_peer_ : channel(peer).posted; }

  Counters& counters_;
  Transport& transport_;
  uint64_t first_offset_;
  Time now_{};
  Completions completions_;
  BufferPool buffers_;
  CreditBudget budget_;
  PostedReceives posted_;
  UnexpectedMessages unexpected_;
  Pool<UnackedSend> unacked_sends_;
  Initiator initiator_;
  const Regions* regions_ = nullptr;
  SendBuffer send_buffer_;
  RendezvousSender sender_;
  RendezvousReceiver receiver_;
  std::vector<std::unique_ptr<Channel>> channels_;
  std::set<PeerId> closed_and_named_;
  size_t posted_for_any_peer_ = 0;
  uint64_t traffic_ = 0;
  bool probing_ = false;  // the last probe found nothing
  bool closing_ = false;
  bool has_lost_a_peer_ = false;
  bool keeps_wildcards_ = false;
  Pending probe_;  // the last that found nothing
  Time probed_at_ = kLongAgo;
};

}  // namespace sluice::message
